"""What each source has been doing lately, for the list of them."""

from dataclasses import dataclass
from statistics import median
from typing import Any

import sqlalchemy as sa

from oddframe.store import timeline
from oddframe.store.tables import frames, minutes, sources, watermarks
from oddframe.store.watermarks import clock

_STEPS, _MINUTES_A_STEP = 30, 2
_RATE_FRAMES, _NOW_FRAMES = 16, 5
# A source has stopped when nothing has come for so many of its usual gaps, and for at least so many seconds.
_STOPPED_GAPS, _STOPPED_SECONDS = 5, 10.0
_AT_ONCE_SECONDS = 0.1
_MOST_LAG_SECONDS = 120.0
"""An agent that is up to this far behind its input does not make its sources look stopped."""
_FEWEST_STEPS = 5
# The sources that are too young or too sparse for roll-ups share this many frames.
_FRAMES, _FRAMES_EACH = 4000, range(_STEPS, 3001)


@dataclass(frozen=True, slots=True)
class Activity:
    rate: float | None
    """Frames a second over its last frames: 0 once they have stopped, and None where they all came at once."""
    surprise: float | None
    """The median of its last frames."""
    trend: list[float | None]
    """The mean surprise of each step, oldest first: over the source's last hour, or its last frames."""
    rejected: int
    """In the last hour."""


def agent_seen_at(connection: sa.Connection) -> float | None:
    """When an agent last reported on its input, which it does even when there is none."""
    seen: float | None = connection.scalar(sa.select(sa.func.max(watermarks.c.touched_at)))
    return seen


def recent(connection: sa.Connection, ids: list[int], now: float) -> dict[int, Activity]:
    counts: Any = sa.select(minutes.c.source_id, sa.func.sum(minutes.c.rejected)).where(
        minutes.c.period >= int(now // 60) - 60, minutes.c.rejected > 0
    )
    rejected = dict(connection.execute(counts.group_by(minutes.c.source_id)).all())
    read_until = max(clock(connection, now).complete_until or now, now - _MOST_LAG_SECONDS)
    found = {}
    for source_id, trend in _trends(connection, ids).items():
        last = connection.execute(_LAST_FRAMES, {"source": source_id}).all()
        scores = [row.surprise for row in last if row.surprise is not None][:_NOW_FRAMES]
        if not scores and any(row.status == "skipped" for row in last):
            scores = [mean for mean in trend if mean is not None][-1:]
        surprise = median(scores) if scores else None
        found[source_id] = Activity(_rate(last, read_until), surprise, trend, int(rejected.get(source_id, 0)))
    return found


_LAST_FRAMES = (
    sa.select(*frames.c["event_time", "arrived_at", "surprise", "status"])
    .where(frames.c.source_id == sa.bindparam("source"))
    .order_by(frames.c.event_time.desc(), frames.c.id.desc())
    .limit(_RATE_FRAMES)
)


def _rate(last: Any, read_until: float) -> float | None:
    if not last:
        return 0.0
    span: float = last[0].event_time - last[-1].event_time
    gap = span / max(len(last) - 1, 1)
    if read_until - max(row.arrived_at for row in last) > max(_STOPPED_GAPS * gap, _STOPPED_SECONDS):
        return 0.0
    return 1 / gap if span > _AT_ONCE_SECONDS else None


def _trends(connection: sa.Connection, ids: list[int]) -> dict[int, list[float | None]]:
    newest = sa.select(sa.func.max(minutes.c.period)).where(minutes.c.source_id == sources.c.id)
    by_last_minute: dict[int, list[int]] = {}
    for source_id, last in connection.execute(
        sa.select(sources.c.id, newest.scalar_subquery()).where(sources.c.id.in_(ids))
    ):
        if last is not None:
            by_last_minute.setdefault(last, []).append(source_id)
    found: dict[int, list[float | None]] = {}
    for last, group in by_last_minute.items():
        found |= _from_minutes(connection, group, last)
    young = [source_id for source_id in ids if source_id not in found]
    for source_id in young:
        count = min(max(_FRAMES // len(young), _FRAMES_EACH[0]), _FRAMES_EACH[-1])
        found[source_id] = [point.mean for point in timeline.latest(connection, source_id, count, 2 * _STEPS)]
    return found


def _from_minutes(connection: sa.Connection, ids: list[int], last: int) -> dict[int, list[float | None]]:
    age = ((last - minutes.c.period) // _MINUTES_A_STEP).label("age")
    scored = sa.func.nullif(sa.func.sum(minutes.c.scored), 0, type_=sa.Double)
    query: Any = sa.select(minutes.c.source_id, age, sa.func.sum(minutes.c.sum_surprise) / scored).where(
        minutes.c.source_id.in_(ids), minutes.c.period.between(last - _STEPS * _MINUTES_A_STEP + 1, last)
    )
    steps: dict[int, dict[int, float | None]] = {}
    for source_id, ago, mean in connection.execute(query.group_by(minutes.c.source_id, "age")).all():
        steps.setdefault(source_id, {})[ago] = mean
    return {
        source_id: [own.get(ago) for ago in reversed(range(_STEPS))]
        for source_id, own in steps.items()
        if len(own) >= _FEWEST_STEPS
    }
