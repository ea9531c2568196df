"""Text and times, written for people."""

import difflib
from collections.abc import Iterable
from datetime import UTC, datetime

_BYTES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
_SECONDS = ((86_400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot drive a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def inert(value: object) -> object:
    """A CSV value that a spreadsheet will not run as a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r", "\n")):
        return f"'{value}"
    return value


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of an error about an unknown word; empty if nothing is close."""
    return "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(word, known, 1))


def iso(time: float | None) -> str | None:
    if time is None:
        return None
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def amount(size: float) -> str:
    """Bytes, as "1.2 GB"."""
    unit, name = next((each for each in _BYTES if size >= each[0]), _BYTES[-1])
    return f"{size / unit:.{1 if 0 < size < 10 * unit else 0}f} {name}"


def roughly(seconds: float) -> str:
    """A length of time, as "3 days"."""
    unit, name = next((each for each in _SECONDS if seconds >= 1.5 * each[0]), _SECONDS[-1])
    return f"{round(seconds / unit)} {name}"
