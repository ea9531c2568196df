"""What a message says, made fit for any database: no NUL, lone surrogate or NaN, and a bounded length."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from itertools import count

LONGEST_NAME = 200
LONGEST_VALUE = 4096
_MOST_MEMBERS = 1000
_DEEPEST = 16
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# A camera is often named by its RTSP address, password and all.
_USER = re.compile(r"^(\w+://)[^/]*@")


def text(value: str, longest: int) -> str:
    value = _UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], value[: longest + 1])
    return value if len(value) <= longest else f"{value[: longest - 1]}…"


def without_password(address: str) -> str:
    return _USER.sub(r"\1", address) if "@" in address else address


def name(value: object) -> str | None:
    """A source or an id. Long ones end in a hash, so that two do not become one."""
    if isinstance(value, bytes):
        value = _decoded(value)
    if isinstance(value, float) and (value.is_integer() or not math.isfinite(value)):
        value = int(value) if math.isfinite(value) else None
    if value is None or isinstance(value, dict | list):
        return None
    whole = text(without_password(str(value)[:LONGEST_VALUE].strip()), LONGEST_VALUE)
    if len(whole) <= LONGEST_NAME:
        return whole or None
    return f"{whole[: LONGEST_NAME - 13]}…{sha256(whole.encode()).hexdigest()[:12]}"


def source(value: object) -> str | None:
    """macOS and Linux spell an accented name with different characters, and it is still one camera."""
    found = name(value)
    return name(unicodedata.normalize("NFC", found)) if found and not found.isascii() else found


def json_value(value: object) -> object:
    try:
        cleaned = _cleaned(value, count(), _DEEPEST)
        if isinstance(cleaned, str) or len(json.dumps(cleaned, ensure_ascii=False)) <= LONGEST_VALUE:
            return cleaned
    except OverflowError:
        pass
    return "(too large to store)"


def _cleaned(value: object, seen: Iterator[int], depth: int) -> object:
    if next(seen) > _MOST_MEMBERS or not depth:
        raise OverflowError
    match value:
        case None | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {text(str(key), LONGEST_NAME): _cleaned(v, seen, depth - 1) for key, v in value.items()}
        case list():
            return [_cleaned(member, seen, depth - 1) for member in value]
        case datetime():
            return value.isoformat()
    return text(_decoded(value) if isinstance(value, bytes) else str(value), LONGEST_VALUE)


def _decoded(value: bytes) -> str:
    """As hexadecimal if it is binary, like the keys that Java's integer serialisers write."""
    try:
        return value[:LONGEST_VALUE].hex() if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return value[:LONGEST_VALUE].hex()
