"""labels.csv: frames with their scores, metadata and marks. It is read back as spreadsheets save it."""

import codecs
import csv
import io
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store import frame_detail, marks
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.marks import Label
from oddframe.text import inert, iso

NAME = "labels.csv"
MAX_BYTES = 200 * 2**20
_WORDS: dict[str, Label | None] = {"fine": "fine", "odd": "odd", "really odd": "odd", "undo": None}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
"""Lines. People put a title above it."""


class Entry(NamedTuple):
    line: int
    frame: int
    key: str | None
    """The sheets of 0.1 have none."""
    label: Label | None


def key(frame: StoredFrame) -> str:
    """Text, which no spreadsheet rounds or groups. Its hash tells this frame from another database's."""
    position = frame.position
    place = repr(
        (frame.source, position.origin, position.partition, position.offset, round(frame.seen.event_time))
    )
    return f"f{frame.seen.frame_id}-{zlib.crc32(place.encode()):08x}"


def write(
    connection: sa.Connection,
    frames: Sequence[StoredFrame],
    first: Mapping[int, Mapping[str, object]] | None = None,
) -> bytes:
    """`first` has, by frame, the columns that go in front."""
    marked, rows = marks.of_frames(connection, [each.seen.frame_id for each in frames]), []
    for frame in frames:
        seen, view = frame.seen, frame.seen.score and frame.seen.score.scene
        rows.append(
            {
                **dict.fromkeys(("picture", "label") if first else ()),
                "label": marked[seen.frame_id].label if seen.frame_id in marked else None,
                **(first or {}).get(seen.frame_id, {}),
                "source": frame.source,
                "event_time": iso(seen.event_time),
                "surprise": seen.score and seen.score.surprise,
                **{name: view and getattr(view, name) for name in ("s", "nll", "complexity")},
                "error": seen.error,
                "frame": seen.frame_id,
                "id": str(frame.position),
                "message_id": frame.message_id,
                "key": key(frame),
                **{
                    f"meta.{name}": json.dumps(value, ensure_ascii=False)
                    if isinstance(value, dict | list)
                    else value
                    for name, value in (frame.meta or {}).items()
                },
            }
        )
    columns = list(dict.fromkeys(name for row in rows for name in row)) or ["label", "key"]
    # All text is quoted, or a spreadsheet that splits at semicolons could find a formula inside a value.
    writer = csv.writer(out := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([columns, *([inert(row.get(name)) for name in columns] for row in rows)])
    # With a byte-order mark, without which Excel does not read it as UTF-8.
    return out.getvalue().encode("utf-8-sig", errors="backslashreplace")


def read(content: bytes, name: str) -> list[Entry]:
    """The rows that have a label. All that is read is ASCII, so the sheet's code page does not matter."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook; save it as CSV")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = list(io.StringIO(content.decode("utf-16" if wide else "utf-8-sig", errors="replace"), newline=""))
    entries: dict[int, Entry] = {}
    try:
        start, delimiter, header = _header(lines, name)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            row, line = dict(zip(header, map(_plain, cells), strict=False)), start + reader.line_num
            if row.get("label") in (None, "", "label"):
                continue
            entry = _entry(row, line, name)
            if (other := entries.setdefault(entry.frame, entry)).label != entry.label:
                raise InputError(f"{name}: lines {other.line} and {line} give one frame two labels")
    except csv.Error as error:
        raise InputError(f"{name} is not a CSV file that can be read: {error}") from None
    return list(entries.values())


def labels(connection: sa.Connection, entries: Sequence[Entry], name: str) -> dict[int, Label | None]:
    """By frame, once it is clear that the sheet is of this database."""
    by_frame = {entry.frame: entry for entry in entries}
    for number, frame in frame_detail.several(connection, by_frame).items():
        if (entry := by_frame[number]).key not in (None, key(frame)):
            raise InputError(f"{name}, line {entry.line}: that frame is of another database; check --db")
    return {number: entry.label for number, entry in by_frame.items()}


def _header(lines: Sequence[str], name: str) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            header = [
                _plain(cell)
                for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if "label" in header and {"key", "frame"} & set(header):
                if twice := [each for each in ("label", "key") if header.count(each) > 1]:
                    raise InputError(f"{name} has two columns called {twice[0]}; rename one")
                return number, delimiter, header
    raise InputError(
        f"{name} has no header with the columns label and key; keep those of the exported {NAME}"
    )


def _entry(row: Mapping[str, str], line: int, name: str) -> Entry:
    if row["label"] not in _WORDS:
        raise InputError(
            f"{name}, line {line}: the label {row['label'][:40]!r} is none of fine, odd and undo; nothing was marked"
        )
    column, form = ("key", r"f(\d{1,15})-[0-9a-f]{8}") if "key" in row else ("frame", r"(\d{1,15})")
    if not (found := re.fullmatch(form, value := row.get(column, ""), re.ASCII)):
        raise InputError(
            f"{name}, line {line}: {value[:40]!r} is not a {column} as it was exported; nothing was marked"
        )
    return Entry(line, int(found[1]), row.get("key"), _WORDS[row["label"]])


def _plain(cell: str) -> str:
    return " ".join(cell.split()).lower()
