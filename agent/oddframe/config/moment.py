"""A time as people give it to a filter."""

import re
from datetime import datetime

from oddframe.config.base import parse_duration

_DATE_OR_EPOCH = re.compile(r"20\d\d[01]\d[0-3]\d|\d{10,}(\.\d+)?")
_YEAR_3000 = 32_503_680_000.0


def parse_moment(text: str, now: float) -> float:
    """Epoch seconds from how long ago ("1h") or from an ISO time, which is local unless it has an offset."""
    if _DATE_OR_EPOCH.fullmatch(text.strip()):
        raise ValueError(
            f"{text!r} may be a time or seconds ago; write it like 2027-01-31T09:00Z or like 90s"
        )
    try:
        time = datetime.fromisoformat(text).timestamp() if "-" in text[1:] else now - parse_duration(text)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is neither a duration like 15m, 1h or 7d nor a time like 2027-01-31T09:00Z"
        ) from None
    return min(max(time, 0.0), _YEAR_3000)
