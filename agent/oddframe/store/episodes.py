"""Looks up the run of frames that a moment belongs to."""

from typing import NamedTuple

import sqlalchemy as sa

from oddframe.store.tables import episodes

_LAST_BEGUN = (
    sa.select(*episodes.c["started_at", "ended_at", "frames"])
    .where(episodes.c.source_id == sa.bindparam("source"), episodes.c.started_at <= sa.bindparam("time"))
    .order_by(episodes.c.started_at.desc())
    .limit(1)
)


class Episode(NamedTuple):
    start: float
    end: float
    frames: int


def episode_at(connection: sa.Connection, source_id: int, time: float) -> Episode | None:
    row = connection.execute(_LAST_BEGUN, {"source": source_id, "time": time}).first()
    return Episode(*row) if row and time <= row.ended_at else None
