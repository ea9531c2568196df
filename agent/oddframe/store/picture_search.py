"""Finds the picture to show, since most frames have none of their own."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store.episodes import holding
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.tables import episodes, pictures, sources


class Kept(NamedTuple):
    frame_id: int
    event_time: float


def _nearest(*, normal: bool, before: bool) -> Any:
    """In one direction and for one value of `normal`, which is one step in the index."""
    time = pictures.c.event_time
    return (
        sa.select(pictures.c.frame_id, time)
        .where(pictures.c.source_id == sa.bindparam("source"), pictures.c.normal == normal)
        .where(time <= sa.bindparam("time") if before else time > sa.bindparam("time"))
        .order_by(time.desc() if before else time)
        .limit(1)
        .subquery()
        .select()
    )


_NORMAL = sa.union_all(_nearest(normal=True, before=True), _nearest(normal=True, before=False))
_ANY = sa.union_all(*(_nearest(normal=a, before=b) for a in (True, False) for b in (True, False)))
_NEAR = _ANY.subquery()
_IN_EPISODE = (
    _NEAR.select()
    .join(episodes, _NEAR.c.event_time.between(episodes.c.started_at, episodes.c.ended_at))
    .where(holding(sa.bindparam("source"), sa.bindparam("time")))
)


def _around(connection: sa.Connection, query: Any, source_id: int, time: float) -> list[Kept]:
    return [Kept(*row) for row in connection.execute(query, {"source": source_id, "time": time})]


def _closest(found: list[Kept], time: float) -> Kept | None:
    return min(found, key=lambda kept: abs(kept.event_time - time), default=None)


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


def within(connection: sa.Connection, source_id: int, time: float, span: tuple[float, float]) -> Kept | None:
    """The picture nearest to `time`, of those in the span around it."""
    inside = [
        kept for kept in _around(connection, _ANY, source_id, time) if span[0] <= kept.event_time <= span[1]
    ]
    return _closest(inside, time)


def in_episode(connection: sa.Connection, source_id: int, time: float) -> Kept | None:
    """The nearest picture of the same episode."""
    return _closest(_around(connection, _IN_EPISODE, source_id, time), time)


def normal(connection: sa.Connection, source_id: int, time: float) -> Kept | None:
    """The last normal picture up to then, or else the first one after."""
    return min(_around(connection, _NORMAL, source_id, time), key=lambda kept: kept.event_time, default=None)


def latest_normals(connection: sa.Connection, ids: Collection[int]) -> dict[int, int | None]:
    """By source."""
    latest = (
        sa.select(pictures.c.frame_id)
        .where(pictures.c.source_id == sources.c.id, pictures.c.normal == sa.true())
        .order_by(pictures.c.event_time.desc())
        .limit(1)
    )
    query = sa.select(sources.c.id, latest.scalar_subquery()).where(sources.c.id.in_(ids))
    return dict(connection.execute(query).all())


def showing(connection: sa.Connection, frames: Collection[StoredFrame]) -> dict[int, int]:
    """For each scored frame that can be shown, the frame whose picture to use."""
    shown = {frame_id: frame_id for frame_id in having(connection, [each.seen.frame_id for each in frames])}
    for frame in frames:
        seen = frame.seen
        if (
            seen.score
            and seen.frame_id not in shown
            and (kept := in_episode(connection, frame.source_id, seen.event_time))
        ):
            shown[seen.frame_id] = kept.frame_id
    return shown
