"""Cron lines as crontab(5) reads them, on APScheduler's triggers."""

import re
from typing import Any

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_TERM = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9]\d?))?")


def cron_trigger(line: str, timezone: str) -> Any:
    """APScheduler's own `from_crontab` counts weekdays from Monday, and asks for both day fields to match."""
    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    try:
        if len(line.split()) != 5:
            raise ValueError("it needs five fields: minute, hour, day, month, weekday")
        minute, hour, day, month, weekday = line.lower().split()
        shared = {"minute": minute, "hour": hour, "month": month, "timezone": timezone}
        names = _weekday_names(weekday)
        if day.startswith("*") or weekday.startswith("*"):
            return CronTrigger(day=day, day_of_week=names, **shared)
        return OrTrigger([CronTrigger(day=day, **shared), CronTrigger(day_of_week=names, **shared)])
    except ValueError as error:
        raise ValueError(f"{line!r} is not a cron line: {error}") from None


def _weekday_names(field: str) -> str:
    days: set[int] = set()
    for term in field.split(","):
        if not (match := _TERM.fullmatch(term)):
            raise ValueError(f"{term!r} is not a weekday or a range of them")
        first, last, step = match.groups()
        start = _weekday(first or "0")
        end = _weekday(last) if last else start if first and not step else 7
        days.update(day % 7 for day in range(start, end + (8 if end < start else 1), int(step or 1)))
    return ",".join(_DAYS[day] for day in sorted(days))


def _weekday(word: str) -> int:
    if word in _DAYS:
        return _DAYS.index(word)
    if word in tuple("01234567"):
        return int(word)
    raise ValueError(f"{word!r} is not a weekday; use sun to sat, or 0 to 7")
