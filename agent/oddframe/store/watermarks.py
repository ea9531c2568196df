"""How far the input has been stored."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import sqlalchemy as sa

from oddframe.records import Gap, Progress
from oddframe.store.database import greater, insert, upsert
from oddframe.store.tables import files, gaps, watermarks

# A feed that no replica has spoken of for this long has left the settings, and must not hold time back.
_ABANDONED = 600.0
# A stored time further ahead than replicas' clocks can differ was written under a wrong clock, and is void.
_MOST_AHEAD_SECONDS = 60.0


class Clock(NamedTuple):
    """The slowest feed's progress, which is the rules' idea of the time."""

    reached: float
    complete_until: float


def advance(connection: sa.Connection, progress: Sequence[Progress], now: float) -> None:
    if not progress:
        return
    statement = insert(connection, watermarks)
    later = {
        name: sa.case(
            (watermarks.c[name] > now + _MOST_AHEAD_SECONDS, statement.excluded[name]),
            else_=greater(watermarks.c[name], statement.excluded[name]),
        )
        for name in (*Clock._fields, "touched_at")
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
    names = connection.scalars(sa.select(watermarks.c.name).where(_in_use(now)))
    advance(connection, [Progress(name) for name in names], now)


def clock(connection: sa.Connection, now: float) -> Clock:
    earliest = sa.select(*(sa.func.min(watermarks.c[name]) for name in Clock._fields))
    row = connection.execute(earliest.where(_in_use(now))).one()
    return Clock(row[0] or 0.0, row[1] or 0.0)


def _in_use(now: float) -> sa.ColumnElement[bool]:
    return watermarks.c.touched_at.between(now - _ABANDONED, now + _MOST_AHEAD_SECONDS)


def floors(connection: sa.Connection) -> dict[str, float]:
    """For each feed, the time before which nothing new can have arrived."""
    believed = watermarks.c.complete_until <= time.time() + _MOST_AHEAD_SECONDS
    return dict(connection.execute(sa.select(*watermarks.c["name", "complete_until"]).where(believed)).all())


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


def record_files(connection: sa.Connection, changes: Sequence[tuple[str, int | None]]) -> None:
    """Each path with its stamp, or with None to forget it. Of a path that comes twice, the last counts."""
    stamps = dict(changes)
    if gone := [{"gone": path} for path, stamp in stamps.items() if stamp is None]:
        connection.execute(files.delete().where(files.c.path == sa.bindparam("gone")), gone)
    read = sorted((path, stamp) for path, stamp in stamps.items() if stamp is not None)
    upsert(connection, files, [{"path": path, "stamp": stamp} for path, stamp in read])
