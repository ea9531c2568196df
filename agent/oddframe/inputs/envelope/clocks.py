"""When a frame was taken. A wrong clock must not carry it out of its windows, or into retention's way."""

from datetime import UTC, datetime, tzinfo

from oddframe.config.envelope import EnvelopeSettings
from oddframe.records import Message

# Seconds since 1970 reach this in the year 5138, and milliseconds passed it in 1973.
_MOST_SECONDS = 1e11
# A time with no zone that is this near the message's own can only be in UTC.
_SAME_ZONE = 1800
_LONGEST = 64
_DATE_ALONE = len("2000-01-01")


def event_time(claim: object, message: Message, settings: EnvelopeSettings) -> tuple[float, object]:
    """The first believable of the claimed, the sent and the arrival time; and any that was not believed."""
    if message.position.input == "camera":
        return message.sent_at, None
    earliest, latest = message.arrived_at - settings.max_age, message.arrived_at + settings.max_ahead
    sent = message.sent_at if earliest <= message.sent_at <= latest else message.arrived_at
    if claim is None:
        return sent, message.sent_at if message.sent_at > 0 and sent != message.sent_at else None
    claimed = read_time(claim)
    if isinstance(claimed, datetime):
        claimed = claimed.timestamp() if claimed.tzinfo else _local_time(claimed, settings.time_zone, sent)
    return (claimed, None) if claimed is not None and earliest <= claimed <= latest else (sent, claim)


def read_time(claim: object) -> datetime | float | None:
    """ISO 8601, or an epoch in seconds down to nanoseconds. Never 01/02/2027, which has two readings."""
    if isinstance(claim, bytes):
        claim = claim.decode(errors="replace")
    match claim:
        case datetime():
            return claim
        case {"sec": int(whole), "nanosec": int(nanos)} | {"seconds": int(whole), "nanos": int(nanos)}:
            return _epoch(whole * 10**9 + nanos)
        case str() if len(claim) <= _LONGEST:
            return _epoch(claim) or _iso(claim.strip())
        case int() | float():
            return _epoch(claim)
    return None


def _local_time(claimed: datetime, zone: tzinfo | None, sent: float) -> float | None:
    # When clocks go back, an hour's times come twice.
    readings = (claimed.replace(tzinfo=zone or UTC, fold=fold).timestamp() for fold in (0, 1))
    nearest = min(readings, key=lambda time: abs(time - sent))
    return nearest if zone or abs(nearest - sent) < _SAME_ZONE else None


def _iso(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text.upper().replace("/", "-").replace(" UTC", "Z").replace(" +", "+"))
    except ValueError:
        return None
    return time if len(text) > _DATE_ALONE else None


def _epoch(number: str | float) -> float | None:
    try:
        value = float(number)
    except (ValueError, OverflowError):
        return None
    return next((value / unit for unit in (1, 1e3, 1e6, 1e9) if value / unit < _MOST_SECONDS), None)
