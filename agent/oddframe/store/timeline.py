"""A source's surprise over time, in a bounded number of points however many frames there are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.store.tables import HOUR, frames, hours, minutes

POINTS = 240
_MINUTES_UP_TO = 60 * HOUR
# Up to so many frames are read one by one, unless roll-ups would give too few points to draw.
_FEW_FRAMES, _FEWEST_POINTS = 2000, 5
MOST_FRAMES = 10_000


@dataclass(frozen=True, slots=True)
class Point:
    """Some neighbouring frames."""

    since: float
    until: float
    frames: int
    rejected: int
    mean: float | None
    """Their mean surprise; None where none was scored."""
    peak: float | None
    frame: int | None = None
    """The oddest of them, or else a rejected one, where they were read one by one."""
    rejected_frame: int | None = None


def extent(connection: sa.Connection, source_id: int) -> tuple[float, float] | None:
    """The times of the source's first and last stored frames."""
    ends = (
        sa.select(end(frames.c.event_time)).where(frames.c.source_id == source_id).scalar_subquery()
        for end in (sa.func.min, sa.func.max)
    )
    first, last = connection.execute(sa.select(*ends)).one()
    return None if first is None else (first, last)


def points(connection: sa.Connection, source_id: int, since: float, until: float) -> list[Point]:
    """Oldest first. Of a burst too short for the roll-ups and too large to read, they cover the end."""
    # A window that reaches back before the source began is drawn as finely as the part that it fills.
    first_hour = connection.scalar(
        sa.select(sa.func.min(hours.c.period)).where(hours.c.source_id == source_id)
    )
    window = max(since, (first_hour or 0) * HOUR), until
    short = window[1] - window[0] <= _MINUTES_UP_TO
    # Minutes expire before hours do, and both outlast their frames.
    found = _rolled_up(connection, minutes, 60, source_id, *window) if short else []
    found = found or _rolled_up(connection, hours, HOUR, source_id, *window)
    if len(found) >= _FEWEST_POINTS and sum(point.frames for point in found) > _FEW_FRAMES:
        return found
    return latest(connection, source_id, MOST_FRAMES, POINTS, (since, until)) or found


def latest(
    connection: sa.Connection,
    source_id: int,
    count: int,
    most: int,
    window: tuple[float, float] | None = None,
) -> list[Point]:
    """The last `count` frames as at most `most` points of as many frames each, so that equal times do no harm."""
    query = _LATEST.where(frames.c.event_time.between(*window)) if window else _LATEST
    rows = connection.execute(query, {"source": source_id, "count": count}).all()[::-1]
    size = math.ceil(len(rows) / most) or 1
    return [_point(rows[start : start + size]) for start in range(0, len(rows), size)]


_LATEST = (
    sa.select(*frames.c["id", "event_time", "surprise", "status"])
    .where(frames.c.source_id == sa.bindparam("source"))
    .order_by(frames.c.event_time.desc(), frames.c.id.desc())
    .limit(sa.bindparam("count"))
)


def _point(rows: Sequence[Any]) -> Point:
    scored = [(surprise, frame) for frame, _, surprise, _ in rows if surprise is not None]
    rejected = [frame for frame, _, _, status in rows if status == "rejected"]
    first_rejected = next(iter(rejected), None)
    peak, frame = max(scored, default=(None, first_rejected))
    mean = sum(surprise for surprise, _ in scored) / len(scored) if scored else None
    return Point(rows[0][1], rows[-1][1], len(rows), len(rejected), mean, peak, frame, first_rejected)


def _rolled_up(
    connection: sa.Connection, table: sa.Table, seconds: int, source_id: int, since: float, until: float
) -> list[Point]:
    first, last = int(since // seconds), int(until // seconds)
    step = max(math.ceil((last - first) / POINTS), 1)
    bucket = (table.c.period // step).label("bucket")
    counted = table.c.scored + table.c.rejected + table.c.skipped + table.c.warming
    sums = map(sa.func.sum, (counted, *table.c["rejected", "scored", "sum_surprise"]))
    query: Any = (
        sa.select(bucket, *sums, sa.func.max(table.c.max_surprise))
        .where(table.c.source_id == source_id, table.c.period.between(first, last))
        .group_by("bucket")
        .order_by("bucket")
    )
    width = step * seconds
    return [
        Point(
            at * width,
            (at + 1) * width,
            int(count),
            int(rejected),
            total / int(scored) if scored else None,
            peak,
        )
        for at, count, rejected, scored, total, peak in connection.execute(query)
    ]
