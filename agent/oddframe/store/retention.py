"""Deletes what has expired, in steps short enough not to hold up the writers."""

import sqlalchemy as sa

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.store import pictures, samples, tables
from oddframe.store.database import Database, lock
from oddframe.store.tables import episodes, frames, minutes, pending, sources

STEP = 2000


def step(db: Database, retention: RetentionSettings, kept: PictureSettings, now: float) -> int:
    """One transaction's worth. Returns how many rows it deleted."""
    with db.write() as connection:
        if not lock(connection, "retention", wait=False):
            return 0
        return (
            _frames(connection, now - retention.frames)
            + _minutes(connection, now - retention.minutes)
            + pictures.prune(connection, kept.budget if kept.keep else 0, now - kept.expiry, STEP)
        )


def _frames(connection: sa.Connection, stored_before: float) -> int:
    """By when they were stored, which no camera's clock can move. Ids are in that order."""
    oldest = sa.select(frames.c.id, frames.c.stored_at).order_by(frames.c.id).limit(STEP).subquery()
    expired = sa.select(oldest.c.id).where(
        oldest.c.stored_at < stored_before, ~sa.exists().where(pending.c.frame_id == oldest.c.id)
    )
    ids = list(connection.scalars(expired))
    if not ids:
        return 0
    connection.execute(frames.delete().where(frames.c.id.in_(ids)))
    connection.execute(tables.pictures.delete().where(tables.pictures.c.frame_id.in_(ids)))
    samples.remove(connection, ids)
    first = (
        sa.select(sa.func.min(frames.c.event_time))
        .where(frames.c.source_id == sources.c.id)
        .scalar_subquery()
    )
    for source_id, time in connection.execute(sa.select(sources.c.id, first)).all():
        emptied = episodes.c.source_id == source_id
        if time is not None:
            emptied &= (episodes.c.started_at < time) & (episodes.c.ended_at < time)
        connection.execute(episodes.delete().where(emptied))
    return len(ids)


def _minutes(connection: sa.Connection, before: float) -> int:
    key = minutes.c["period", "source_id"]
    expired = sa.select(*key).where(minutes.c.period < before // 60).limit(STEP)
    return connection.execute(minutes.delete().where(sa.tuple_(*key).in_(expired))).rowcount
