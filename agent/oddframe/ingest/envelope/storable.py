"""What a message says, made fit for any database: no NUL, lone surrogate or NaN, and a bounded length."""

import json
import math
import re
from datetime import datetime
from hashlib import sha256

LONGEST_NAME = 200
_LONGEST_VALUE = 4096
_DEEPEST = 8
_MOST_MEMBERS = 256
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def text(value: str, longest: int) -> str:
    value = _UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], value[: longest + 1])
    return value if len(value) <= longest else f"{value[: longest - 1]}…"


def name(value: object) -> str | None:
    """A source or an id. Long ones keep a hash of the whole, so that two never become one."""
    if isinstance(value, bytes):
        value = _decoded(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, dict | list) or not (whole := str(value).strip()):
        return None
    short = text(whole, LONGEST_NAME + 1)
    if len(short) <= LONGEST_NAME:
        return short
    return f"{short[: LONGEST_NAME - 13]}…{sha256(whole.encode(errors='surrogatepass')).hexdigest()[:12]}"


def json_value(value: object) -> object:
    """A value whose JSON is too long becomes the start of that JSON, as text."""
    cleaned = _cleaned(value, _DEEPEST)
    written = json.dumps(cleaned, ensure_ascii=False)
    return (
        cleaned
        if isinstance(cleaned, str) or len(written) <= _LONGEST_VALUE
        else text(written, _LONGEST_VALUE)
    )


def _cleaned(value: object, depth: int) -> object:
    if isinstance(value, dict | list) and (not depth or len(value) > _MOST_MEMBERS):
        return f"… ({len(value)} members)"
    match value:
        case None | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {text(str(key), LONGEST_NAME): _cleaned(each, depth - 1) for key, each in value.items()}
        case list():
            return [_cleaned(each, depth - 1) for each in value]
        case bytes():
            return text(_decoded(value[:_LONGEST_VALUE]), _LONGEST_VALUE)
        case datetime():
            return value.isoformat()
    return text(str(value), _LONGEST_VALUE)


def _decoded(value: bytes) -> str:
    """As hexadecimal if it is binary, like the keys that Java's integer serialisers write."""
    try:
        return value.hex() if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return value.hex()
