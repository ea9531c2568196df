"""Where the database's size is heading, and when its disk will be full. Pure: measurements and a clock in.

Growth is judged over several windows, from minutes to a week. A short one speaks only of the near future, so a
disk that fills within the hour is noticed in minutes, and a busy afternoon says nothing of next week.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from pydantic import BaseModel

from oddframe.config.settings import Settings
from oddframe.store.usage import Usage

DAY = 86_400
PERIODS = (60, 600, 3600, 3 * 3600, 8 * 3600, DAY)
"""Seconds. Each makes a window of PARTS such periods."""
PARTS = 7
_NOTICE = 7 * DAY
_WINDOWS_AHEAD = 4
"""How far a window is trusted to foretell."""
_MOST_OF_MEDIAN = 1.5
# A job that runs each period comes a little early as often as late.
_SLACK = 0.9

Arrivals = Mapping[int, Sequence[int]]
"""By period, the frames in each part of its window, oldest first."""


class Mark(NamedTuple):
    time: float
    peak: int
    """The largest size of the last week. Under retention the size rises and falls, and this stands still."""
    last_id: int


class Pace(NamedTuple):
    period: int
    rate: float
    """Frames a second, in the long run."""
    growth: float
    """Bytes a second."""


class Threat(NamedTuple):
    pace: Pace
    seen_at: float


class History(BaseModel):
    peaks: dict[int, int] = {}
    """By day since the epoch."""
    marks: dict[int, list[Mark]] = {}
    """By period, the ends of its window's parts."""
    threat: Threat | None = None
    """The last pace that would fill the disk."""

    def note(self, usage: Usage, now: float) -> None:
        today = int(now // DAY)
        self.peaks = {day: peak for day, peak in self.peaks.items() if today - 7 <= day <= today}
        self.peaks[today] = max(self.peaks.get(today, 0), usage.size)
        mark = Mark(now, max(self.peaks.values()), usage.last_id)
        for period in PERIODS:
            marks = [each for each in self.marks.get(period, ()) if each.time <= now]
            if not marks or now - marks[-1].time >= _SLACK * period:
                marks.append(mark)
            self.marks[period] = marks[-PARTS - 1 :]

    def paces(self, arrivals: Arrivals) -> list[Pace]:
        """A backlog's frames count as if they had been stored as slowly as they were made."""
        rates, days, paces = _rates(arrivals), arrivals[DAY], []
        # On an ordinary day a short window's rate is only that of the busy hours, and will not last.
        usual = rates.get(DAY) if days and days[-1] <= _MOST_OF_MEDIAN * median(days) else None
        for period, rate in rates.items():
            if len(marks := self.marks[period]) > PARTS:
                growths = [
                    max(b.peak - a.peak, 0) / max(b.time - a.time, (b.last_id - a.last_id) / rate)
                    for a, b in pairwise(marks)
                ]
                paces.append(Pace(period, usual or rate, sustained(growths)))
        return paces


def sustained(parts: Sequence[float]) -> float:
    """A mean that counts nights and weekends, and that a burst in fewer than half of the parts hardly moves."""
    most = _MOST_OF_MEDIAN * median(parts)
    return fmean(min(part, most) for part in parts)


def lasting_rate(arrivals: Arrivals) -> float | None:
    """Frames a second over the longest window that can tell."""
    rates = _rates(arrivals)
    return rates[max(rates)] if rates else None


def _rates(arrivals: Arrivals) -> dict[int, float]:
    """By period. Even one whole day says more than any part of it."""
    enough = {
        period: parts for period, parts in arrivals.items() if len(parts) >= (1 if period == DAY else PARTS)
    }
    return {period: rate for period, parts in enough.items() if (rate := sustained(parts) / period)}


class Outlook(NamedTuple):
    usage: Usage
    settings: Settings
    now: float

    def final_size(self, rate: float) -> int:
        """Once retention deletes frames as fast as they come."""
        usage, kept, retention = self.usage, self.settings.pictures, self.settings.retention
        size = usage.size + (rate * retention.frames - usage.frames) * usage.frame_bytes
        if usage.oldest_picture_at:
            share = max(self.now - usage.oldest_picture_at, 1) / min(kept.expiry, retention.frames)
            size += (
                min(usage.picture_bytes / min(share, 1), kept.budget_under(retention)) - usage.picture_bytes
            )
        return round(max(min(size, retention.max_size or size), 0))

    def fits(self, rate: float, room: float) -> bool:
        return self.final_size(rate) - self.usage.size <= room

    def threat(self, paces: Sequence[Pace], room: int, last: Threat | None) -> Threat | None:
        """The pace at which the disk fills soon, if there is one."""
        if filling := [pace for pace in paces if self._fills(pace, room, 1)]:
            return Threat(max(filling), self.now)
        # It outlasts a quiet night, and ends sooner only if the room or the settings have clearly changed.
        if last and self.now - last.seen_at < DAY + last.pace.period and self._fills(last.pace, room, 2):
            return last
        return None

    def _fills(self, pace: Pace, room: int, horizons: int) -> bool:
        horizon = min(_WINDOWS_AHEAD * PARTS * pace.period, _NOTICE)
        return pace.growth * horizon * horizons > max(room, 0) and not self.fits(pace.rate, room)
