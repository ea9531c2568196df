"""Deletes what has expired, in steps short enough not to hold up the writers."""

from collections.abc import Callable, Sequence

import sqlalchemy as sa

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.store import meta, pictures, samples, tables
from oddframe.store.database import Database, lock
from oddframe.store.sqlite_disk import DiskFullError
from oddframe.store.tables import episodes, frames, minutes, pending, sources

STEP = 2000
_FEWER = 4


def step(db: Database, retention: RetentionSettings, kept: PictureSettings, now: float) -> int:
    """One transaction's worth. Returns how many rows it deleted."""

    def expired(connection: sa.Connection, limit: int) -> int:
        return (
            _frames(connection, now - retention.frames, limit)
            + _minutes(connection, now - retention.minutes, limit)
            + meta.prune(connection, limit)
            + pictures.prune(connection, kept.budget_under(retention), now - kept.expiry, limit)
        )

    return delete(db, expired)


def delete(db: Database, up_to: Callable[[sa.Connection, int], int], limit: int | None = None) -> int:
    """One transaction, on one replica at a time. On a full disk it takes as few rows as SQLite's log has room for."""
    limit = limit or STEP
    try:
        with db.write() as connection:
            return up_to(connection, limit) if lock(connection, "retention", wait=False) else 0
    except DiskFullError:
        if limit < _FEWER:
            raise
        return delete(db, up_to, limit // _FEWER)


def _frames(connection: sa.Connection, stored_before: float, limit: int) -> int:
    """By when they were stored, which no camera's clock can move. Ids are in that order."""
    oldest = sa.select(frames.c.id, frames.c.stored_at).order_by(frames.c.id).limit(limit).subquery()
    expired = sa.select(oldest.c.id).where(
        oldest.c.stored_at < stored_before, ~sa.exists().where(pending.c.frame_id == oldest.c.id)
    )
    return remove_frames(connection, list(connection.scalars(expired)))


def remove_frames(connection: sa.Connection, ids: Sequence[int]) -> int:
    """With all that belongs to them."""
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


def _minutes(connection: sa.Connection, before: float, limit: int) -> int:
    key = minutes.c["period", "source_id"]
    expired = sa.select(*key).where(minutes.c.period < before // 60).limit(limit)
    return connection.execute(minutes.delete().where(sa.tuple_(*key).in_(expired))).rowcount
