"""Finds the picture to show, since most frames have none of their own."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.records import Alert
from oddframe.store import frame_detail
from oddframe.store.episodes import holding
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.tables import episodes, pictures, sources, versions


class Kept(NamedTuple):
    frame_id: int
    event_time: float


# What passed for normal under a version that was then rolled back may well be a fault.
_STILL_NORMAL = ~sa.exists().where(
    versions.c.source_id == pictures.c.source_id,
    pictures.c.stored_at.between(versions.c.created_at, versions.c.withdrawn_at),
)


def _nearest(*conditions: Any, normal: bool, before: bool) -> Any:
    """In one direction and for one value of `normal`, which is one step in the index."""
    time = pictures.c.event_time
    return (
        sa.select(pictures.c.frame_id, time)
        .where(pictures.c.source_id == sa.bindparam("source"), pictures.c.normal == normal, *conditions)
        .where(time <= sa.bindparam("time") if before else time > sa.bindparam("time"))
        .order_by(time.desc() if before else time)
        .limit(1)
        .subquery()
        .select()
    )


_NORMAL = sa.union_all(*(_nearest(_STILL_NORMAL, normal=True, before=b) for b in (True, False)))
_ANY = sa.union_all(*(_nearest(normal=a, before=b) for a in (True, False) for b in (True, False)))
_NEAR = _ANY.subquery()
_IN_EPISODE = (
    _NEAR.select()
    .join(episodes, _NEAR.c.event_time.between(episodes.c.started_at, episodes.c.ended_at))
    .where(holding(sa.bindparam("source"), sa.bindparam("time")))
)


def _around(connection: sa.Connection, query: Any, source_id: int, time: float) -> list[Kept]:
    return [Kept(*row) for row in connection.execute(query, {"source": source_id, "time": time})]


def _closest(found: list[Kept], time: float) -> int | None:
    return min(found, key=lambda kept: abs(kept.event_time - time)).frame_id if found else None


def having(connection: sa.Connection, ids: Collection[int]) -> set[int]:
    # Written into the statement, since there may be more of them than a database takes parameters.
    listed = sa.bindparam("ids", list(ids), sa.BigInteger, expanding=True, literal_execute=True)
    return set(connection.scalars(sa.select(pictures.c.frame_id).where(pictures.c.frame_id.in_(listed))))


def content(connection: sa.Connection, frame_id: int) -> tuple[bytes, bytes]:
    """The thumbnail and the heat."""
    row = connection.execute(
        sa.select(*pictures.c["image", "heat"]).where(pictures.c.frame_id == frame_id)
    ).first()
    if row is None:
        raise InputError(f"no picture of frame {frame_id} is kept")
    return row.image, row.heat


def for_alert(connection: sa.Connection, alert: Alert, source_id: int | None) -> int | None:
    """From the episode in which it fired, since its worst frames may show a later fault. Else one near those."""
    kept = having(connection, [each.frame_id for each in alert.frames])
    own = next((each.frame_id for each in alert.frames if each.frame_id in kept), None)
    if source_id is None or alert.kind == "top_k" or not alert.frames or alert.frames[0].surprise is None:
        return own
    if fired := _around(connection, _IN_EPISODE, source_id, alert.started_at):
        return _closest(fired, alert.started_at)
    worst = alert.frames[0].event_time
    start, end = min(alert.started_at, worst), alert.resolved_at or math.inf
    during = [each for each in _around(connection, _ANY, source_id, worst) if start <= each.event_time <= end]
    return own or _closest(during, worst)


def normal(connection: sa.Connection, source_id: int, time: float) -> Kept | None:
    """The last normal picture up to then, or else the first one after."""
    return min(_around(connection, _NORMAL, source_id, time), key=lambda kept: kept.event_time, default=None)


def latest_normals(connection: sa.Connection, ids: Collection[int]) -> dict[int, int | None]:
    """By source."""
    latest = (
        sa.select(pictures.c.frame_id)
        .where(pictures.c.source_id == sources.c.id, pictures.c.normal == sa.true(), _STILL_NORMAL)
        .order_by(pictures.c.event_time.desc())
        .limit(1)
    )
    query = sa.select(sources.c.id, latest.scalar_subquery()).where(sources.c.id.in_(ids))
    return dict(connection.execute(query).all())


def candidates(connection: sa.Connection, frames: Collection[StoredFrame]) -> dict[int, list[StoredFrame]]:
    """For each frame: itself if it has a picture, or else its episode's nearest frames that do, in order."""
    own = having(connection, [each.seen.frame_id for each in frames])
    found = {each.seen.frame_id: [each] if each.seen.frame_id in own else [] for each in frames}
    for frame in frames:
        seen = frame.seen
        if seen.score and seen.frame_id not in own:
            near = _around(connection, _IN_EPISODE, frame.source_id, seen.event_time)
            others = frame_detail.several(connection, [kept.frame_id for kept in near]).values()
            found[seen.frame_id] = sorted(
                others, key=lambda each: abs(each.seen.event_time - seen.event_time)
            )
    return found
