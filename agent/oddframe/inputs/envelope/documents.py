"""The text forms that images travel in: JSON, CloudEvents, base64 and data URIs."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pybase64
from pydantic_core import from_json

from oddframe.errors import ImageError

MOST_VALUES = 5_000_000
"""In one JSON message. Parsed, each takes tens of times the room that its text does."""

# JSON may open with a byte-order mark, and be in UTF-16.
_JSON = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff\0)?(?:\s\0?)*[{\["]')
_DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n=")


def is_json(data: bytes) -> bool:
    return _JSON.match(data, 0, 4096) is not None


def parse_json(data: bytes) -> Any:
    """A document that was encoded twice, or that a CloudEvent carries as text, is parsed as well."""
    document = _inner(_loads(data))
    if isinstance(document, dict) and "specversion" in document:
        if isinstance(packed := document.get("data_base64"), str) and is_json(base64_head(packed)):
            document["data"] = _loads(from_base64(document.pop("data_base64")))
        elif "data" in document:
            document["data"] = _inner(document["data"])
    return document


def from_base64(text: str) -> bytes:
    """Standard or URL-safe, padded or not, wrapped over lines or not, bare or as a data URI."""
    text = _bare(text)
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        text = text.translate(_URL_SAFE)
    try:
        return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise ImageError("it is text, and neither JSON nor valid base64") from None


def base64_head(text: str) -> bytes:
    """The first few bytes, or none if the text does not begin like base64."""
    head = _bare(text[:320]).translate(_URL_SAFE)[:64]
    try:
        return pybase64.b64decode(head[: len(head) // 4 * 4], validate=True)
    except ValueError:
        return b""


def _bare(text: str) -> str:
    text = text.strip()
    if text.startswith("b'"):
        # What str(b64encode(image)) gives in Python.
        return text[2:].removesuffix("'")
    found = _DATA_URI.match(text)
    return text[found.end() :] if found else text


def _inner(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return _loads(value.encode(errors="replace"))
    return value


def _loads(data: bytes) -> Any:
    if len(data) > MOST_VALUES and sum(map(data.count, b",[{")) > MOST_VALUES:
        raise ImageError(f"the JSON holds more than {MOST_VALUES:,} values; send pixels as base64")
    # This parser is many times faster, but knows only plain UTF-8 and drops a repeated field without a word.
    # None was dropped if the document's strings account for every quotation mark.
    with suppress(ValueError):
        document = from_json(data)
        if 2 * _count_strings(document) == np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"')):
            return document
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ImageError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ImageError(f"the message begins like JSON but is not: {error}") from None


def _count_strings(value: object) -> int:
    if isinstance(value, dict):
        return len(value) + sum(map(_count_strings, value.values()))
    return sum(map(_count_strings, value)) if isinstance(value, list) else isinstance(value, str)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] is not value and fields[name] != value:
                raise ImageError(f"the JSON gives the field {name[:60]!r} two different values")
    return fields
