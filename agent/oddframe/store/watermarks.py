"""How far the input has been stored."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import sqlalchemy as sa

from oddframe.records import Gap, Position, Progress
from oddframe.store.database import greater, insert, upsert
from oddframe.store.tables import files, gaps, watermarks

# A feed that no replica has spoken of for this long has left the settings, and must not hold time back.
_ABANDONED = 600.0


class Clock(NamedTuple):
    """The slowest feed's progress, which is the rules' idea of the time."""

    reached: float
    complete_until: float


def advance(connection: sa.Connection, progress: Sequence[Progress], now: float) -> None:
    if not progress:
        return
    statement = insert(connection, watermarks)
    later = {
        name: greater(watermarks.c[name], statement.excluded[name]) for name in (*Clock._fields, "touched_at")
    }
    furthest: dict[str, Clock] = {}
    for feed in progress:
        known = furthest.get(feed.name, feed)
        furthest[feed.name] = Clock(
            max(feed.reached, known.reached), max(feed.complete_until, known.complete_until)
        )
    # In one order, so that two replicas cannot deadlock.
    rows = [{"name": name, "touched_at": now} | clock._asdict() for name, clock in sorted(furthest.items())]
    connection.execute(
        statement.on_conflict_do_update(index_elements=watermarks.primary_key, set_=later), rows
    )


def touch(connection: sa.Connection, now: float) -> None:
    """Say that the feeds are still in use, though nothing is being read."""
    names = connection.scalars(sa.select(watermarks.c.name).where(watermarks.c.touched_at > now - _ABANDONED))
    advance(connection, [Progress(name) for name in names], now)


def clock(connection: sa.Connection, now: float) -> Clock:
    earliest = sa.select(*(sa.func.min(watermarks.c[name]) for name in Clock._fields))
    row = connection.execute(earliest.where(watermarks.c.touched_at > now - _ABANDONED)).one()
    return Clock(row[0] or 0.0, row[1] or 0.0)


def floors(connection: sa.Connection) -> dict[str, float]:
    """For each feed, the time before which nothing new can have arrived."""
    return dict(connection.execute(sa.select(watermarks.c.name, watermarks.c.complete_until)).all())


def record_gaps(connection: sa.Connection, found: Sequence[Gap], now: float) -> None:
    if found:
        rows = [asdict(gap) | {"noticed_at": now} for gap in found]
        connection.execute(insert(connection, gaps).on_conflict_do_nothing(), rows)


def known_files(connection: sa.Connection, prefix: str) -> dict[str, int]:
    under = files.c.path.startswith(prefix, autoescape=True)
    return {
        path: stamp
        for path, stamp in connection.execute(files.select().where(under))
        if path.startswith(prefix)
    }


def record_files(connection: sa.Connection, read: Sequence[Position], gone: Sequence[str]) -> None:
    if gone:
        connection.execute(
            files.delete().where(files.c.path == sa.bindparam("gone")), [{"gone": path} for path in gone]
        )
    stamps = {position.origin: position.stamp for position in read}
    upsert(connection, files, [{"path": path, "stamp": stamp} for path, stamp in sorted(stamps.items())])
