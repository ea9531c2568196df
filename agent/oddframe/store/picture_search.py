"""Finds the picture to show, since most frames have none of their own."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store.episodes import episode_at
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.tables import pictures, sources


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
    around = (Kept(*row) for row in connection.execute(_ANY, {"source": source_id, "time": time}))
    inside = [kept for kept in around if span[0] <= kept.event_time <= span[1]]
    return min(inside, key=lambda kept: abs(kept.event_time - time), default=None)


def in_episode(connection: sa.Connection, source_id: int, time: float) -> Kept | None:
    """The nearest picture of the same episode."""
    episode = episode_at(connection, source_id, time)
    return within(connection, source_id, time, (episode.start, episode.end)) if episode else None


def normal(connection: sa.Connection, source_id: int, time: float) -> Kept | None:
    """The last normal picture up to then, or else the first one after."""
    around = (Kept(*row) for row in connection.execute(_NORMAL, {"source": source_id, "time": time}))
    return min(around, key=lambda kept: kept.event_time, default=None)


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
