"""The text forms that images travel in: JSON, CloudEvents, base64, hex and data URIs."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pybase64
from pydantic_core import from_json

from oddframe.errors import ImageError
from oddframe.imaging.formats import image_format

MOST_VALUES = 5_000_000
"""In one JSON message. Parsed, each takes tens of times the room that its text does."""

# JSON may open with a byte-order mark, and be in UTF-16.
_JSON = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff\0)?(?:\s\0?)*[{\["]')
# A data URI, or DeepStream's "image;jpg;640x480;time;".
_PREFIX = re.compile(r"data:[^,]{0,200};base64,|image;\w+;[\d.x]*;[^;]{0,64};", re.IGNORECASE)
_HEX = re.compile(r"(?:0x|\\x)?((?:[0-9a-f]{2} ?){16})", re.IGNORECASE)
_REPR = re.compile(r"(?:b['\"])?\\x[0-9a-f]{2}")
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n=")


def is_json(data: bytes) -> bool:
    return _JSON.match(data, 0, 4096) is not None


def parse_json(data: bytes) -> Any:
    """A document that was encoded twice, or that a CloudEvent carries as text, is parsed as well."""
    document = _inner(_loads(data))
    if isinstance(document, dict) and document.get("Type") == "Notification" and "Message" in document:
        # Amazon SNS's wrapping says nothing of the image.
        document = _inner(document["Message"])
    if isinstance(document, dict) and "specversion" in document:
        if isinstance(packed := document.get("data_base64"), str) and is_json(text_head(packed)):
            document["data"] = _loads(from_text(document.pop("data_base64")))
        elif "data" in document:
            document["data"] = _inner(document["data"])
    return document


def from_text(text: str) -> bytes:
    """Base64 in any of its variants; or an image in hex, or with a character for each byte as in Avro's JSON."""
    with suppress(ValueError):
        if (digits := _HEX.match(text)) and image_format(bytes.fromhex(digits[1])):
            return bytes.fromhex(text[digits.start(1) :])
        if not text[:8].isascii() and image_format(text[:64].encode("latin-1")):
            return text.encode("latin-1")
    text = _bare(text)
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        text = text.translate(_URL_SAFE)
    try:
        return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        if _REPR.match(text):
            raise ImageError("it is Python's repr of bytes; send base64, or set envelope.plugin") from None
        if text.startswith("\ufffd"):
            raise ImageError(
                "it is binary data that its sender ruined by reading it as UTF-8; send base64"
            ) from None
        raise ImageError("it is text, and neither JSON, hex nor valid base64") from None


def text_head(text: str) -> bytes:
    """The first few bytes, or none if the text does not begin like any form that `from_text` reads."""
    digits = _HEX.match(text)
    head = _bare(text[:320])
    with suppress(ImageError):
        return from_text(digits[0] if digits else head.translate(_URL_SAFE)[:64] if head.isascii() else head)
    return b""


def _bare(text: str) -> str:
    text = text.strip()
    if text.startswith("b'"):
        # What str(b64encode(image)) gives in Python.
        return text[2:].removesuffix("'")
    found = _PREFIX.match(text)
    return text[found.end() :].removesuffix(";") if found else text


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
