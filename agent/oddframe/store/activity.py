"""What each source has been doing lately, for the list of them."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.store import timeline
from oddframe.store.tables import minutes, sources, watermarks

_STEPS, _MINUTES_A_STEP = 30, 2
_RATE_MINUTES = 5
_FEWEST_STEPS = 5
# The sources that are too young or too sparse for roll-ups share this many frames.
_FRAMES, _FRAMES_EACH = 4000, range(_STEPS, 3001)


@dataclass(frozen=True, slots=True)
class Activity:
    rate: float | None
    """Frames a second over the last five minutes; None where they all came at once."""
    trend: list[float | None]
    """The mean surprise of each step, oldest first: over the source's last hour, or its last frames."""

    @property
    def surprise(self) -> float | None:
        return self.trend[-1] if self.trend else None


def agent_seen_at(connection: sa.Connection) -> float | None:
    """When an agent last reported on its input, which it does even when there is none."""
    seen: float | None = connection.scalar(sa.select(sa.func.max(watermarks.c.touched_at)))
    return seen


def recent(connection: sa.Connection, ids: list[int], now: float) -> dict[int, Activity]:
    newest = sa.select(sa.func.max(minutes.c.period)).where(minutes.c.source_id == sources.c.id)
    by_last_minute: dict[int, list[int]] = {}
    for source_id, last in connection.execute(
        sa.select(sources.c.id, newest.scalar_subquery()).where(sources.c.id.in_(ids))
    ):
        if last is not None:
            by_last_minute.setdefault(last, []).append(source_id)
    found: dict[int, Activity] = {}
    for last, group in by_last_minute.items():
        found |= _from_minutes(connection, group, last, int(now // 60))
    young = [source_id for source_id in ids if source_id not in found]
    for source_id in young:
        count = min(max(_FRAMES // len(young), _FRAMES_EACH[0]), _FRAMES_EACH[-1])
        found[source_id] = _from_frames(timeline.latest(connection, source_id, count, 2 * _STEPS), now)
    return found


def _from_minutes(
    connection: sa.Connection, ids: list[int], last: int, this_minute: int
) -> dict[int, Activity]:
    age = ((last - minutes.c.period) // _MINUTES_A_STEP).label("age")
    lately = minutes.c.period.between(this_minute - _RATE_MINUTES, this_minute - 1)
    query: Any = (
        sa.select(
            minutes.c.source_id,
            age,
            sa.func.sum(minutes.c.sum_surprise)
            / sa.func.nullif(sa.func.sum(minutes.c.scored), 0, type_=sa.Double),
            sa.func.sum(sa.case((lately, timeline.counted(minutes)), else_=0), type_=sa.Integer),
        )
        .where(
            minutes.c.source_id.in_(ids), minutes.c.period.between(last - _STEPS * _MINUTES_A_STEP + 1, last)
        )
        .group_by(minutes.c.source_id, "age")
    )
    steps: dict[int, dict[int, tuple[float | None, int]]] = {}
    for source_id, ago, mean, count in connection.execute(query).all():
        steps.setdefault(source_id, {})[ago] = mean, count
    return {
        source_id: Activity(
            rate=int(sum(count for _, count in own.values())) / (60 * _RATE_MINUTES),
            trend=[own[ago][0] if ago in own else None for ago in reversed(range(_STEPS))],
        )
        for source_id, own in steps.items()
        if len(own) >= _FEWEST_STEPS
    }


def _from_frames(points: list[timeline.Point], now: float) -> Activity:
    if not points:
        return Activity(0.0, [])
    start = max(points[0].since, now - 60 * _RATE_MINUTES)
    count = sum(point.frames for point in points if point.until >= start)
    at_once = count > 1 and points[-1].until - points[0].since < 0.5
    rate = None if at_once else count / max(now - start, 1)
    return Activity(rate, [point.mean for point in points])
