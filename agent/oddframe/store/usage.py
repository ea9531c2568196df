"""How much the database holds, and how fast frames come. Nothing here reads all the rows of `frames`."""

import sqlite3
from contextlib import closing
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.store import metadata, sqlite_disk
from oddframe.store.tables import HOUR, SCHEMA, frames, hours, minutes, pictures

REPORT = "disk"
"""In `metadata`: the last Report."""
THINNED_UNTIL = "thinned until"
"""In `metadata`: the id up to which the cap has dropped the calm frames."""

_WEIGHED_FRAMES = 4000
_MANY_ROLLUPS = 24
_PROBES, _IDS_A_PROBE = 32, 512
# Of PostgreSQL's layout, in bytes: a row's header, an index entry's, and the pointer that a page has to either.
_ROW_HEADER, _ENTRY_HEADER, _POINTER = 24, 8, 4
_INDEX_FILL = 0.65
"""Pages split in half, so those of an index that is not written in order are about this full."""


class Usage(NamedTuple):
    size: int
    """Bytes of data, without the room that deleted rows have left for new ones."""
    frames: int
    frame_bytes: float
    """What one of the latest frames takes, with its indexes."""
    last_id: int
    picture_bytes: int
    oldest_picture_at: float | None


class Report(NamedTuple):
    """What the agent last made of it. `web.api.status.Disk` describes the fields."""

    at: float
    size: int
    frame_bytes: int
    frames_a_second: float | None
    final_size: int | None
    room: int | None
    full_at: float | None


class Rows(NamedTuple):
    thinned: int
    """The old frames that the cap has spared."""
    whole: int
    """The frames after those."""


def measure(connection: sa.Connection) -> Usage:
    count, last_id = sum(rows(connection)), connection.scalar(sa.select(sa.func.max(frames.c.id))) or 0
    if connection.dialect.name == "sqlite":
        each, size = _sqlite_frame_bytes(connection), sqlite_disk.used(connection)
    else:
        each = _postgres_frame_bytes(connection)
        size = round(count * each) + _postgres_other_bytes(connection)
    kept, oldest = connection.execute(
        sa.select(sa.func.sum(pictures.c.size), sa.func.min(pictures.c.stored_at))
    ).one()
    return Usage(size, count, each, last_id, int(kept or 0), oldest)


def report(connection: sa.Connection) -> Report | None:
    stored = metadata.get(connection, REPORT)
    return Report(**stored) if stored else None


def rows(connection: sa.Connection) -> Rows:
    first, last = (connection.scalar(sa.select(end(frames.c.id))) or 0 for end in (sa.func.min, sa.func.max))
    border = min(max((metadata.get(connection, THINNED_UNTIL) or 0) + 1, first), last + 1)
    return Rows(_count(connection, first, border), _count(connection, border, last + 1))


def arrivals(connection: sa.Connection, seconds: int, parts: int, now: float) -> list[int]:
    """How many frames fell in each of the input's last spans of `seconds`, as far back as it goes.

    By the frames' own times, so that a backlog counts at the pace at which it was made, not that of its reading.
    """
    table, unit = (hours, HOUR) if seconds >= HOUR else (minutes, 60)
    past = table.c.period <= int(now // unit)
    first, last = (
        connection.scalar(sa.select(edge(table.c.period)).where(past)) or 0
        for edge in (sa.func.min, sa.func.max)
    )
    width = seconds // unit
    # The last roll-up is still filling, which matters only in a span that has few of them.
    end = last + 1 if width >= _MANY_ROLLUPS else last
    parts = min(parts, (end - first) // width)
    start = end - parts * width
    part = ((table.c.period - start) // width).label("part")
    total = sa.func.sum(table.c.scored + table.c.rejected + table.c.skipped + table.c.warming)
    query: Any = sa.select(part, total).where(table.c.period.between(start, end - 1)).group_by("part")
    counts = dict(connection.execute(query).all())
    return [int(counts.get(index, 0)) for index in range(parts)]


def _count(connection: sa.Connection, start: int, stop: int) -> int:
    """The frames whose ids are in the range. A long range is judged from evenly spaced stretches of it."""
    span, probed = stop - start, _PROBES * _IDS_A_PROBE
    if span <= probed:
        return connection.scalar(sa.select(sa.func.count()).where(frames.c.id.between(start, stop - 1))) or 0
    starts = (start + (span - _IDS_A_PROBE) * probe // (_PROBES - 1) for probe in range(_PROBES))
    return sum(_count(connection, each, each + _IDS_A_PROBE) for each in starts) * span // probed


def _sqlite_frame_bytes(connection: sa.Connection) -> float:
    """From a copy of the latest frames in memory, since the file tells only the size of all tables together."""
    definitions = "SELECT sql FROM sqlite_master WHERE tbl_name = 'frames' AND type IN ('table', 'index')"
    stored = "SELECT name FROM pragma_table_info('frames')"
    columns = [f'"{name}"' for name in connection.exec_driver_sql(stored).scalars()]
    newest = f"SELECT {', '.join(columns)} FROM frames ORDER BY id DESC LIMIT {_WEIGHED_FRAMES}"
    if not (latest := connection.exec_driver_sql(newest).all()):
        return 0.0
    with closing(sqlite3.connect(":memory:")) as copy:
        for definition in filter(None, connection.exec_driver_sql(definitions).scalars()):
            copy.execute(definition)
        empty = len(copy.serialize())
        copy.executemany(f"INSERT INTO frames VALUES ({', '.join('?' * len(columns))})", reversed(latest))
        return (len(copy.serialize()) - empty) / len(latest)


def _postgres_frame_bytes(connection: sa.Connection) -> float:
    """From the widths of the latest rows. The table's files stay as large when rows are deleted."""
    size: Any = sa.func.pg_column_size(sa.func.row(*frames.c)) + _POINTER
    indexes: list[Any] = [(frames.primary_key.columns, None)]
    for index in frames.indexes:
        options = index.dialect_options["postgresql"]
        included = [frames.c[name] for name in options["include"] or ()]
        indexes.append(([*index.expressions, *included], options["where"]))
    for key, only in indexes:
        entry = sa.func.pg_column_size(sa.func.row(*key)) + (_ENTRY_HEADER + _POINTER - _ROW_HEADER)
        size += (entry if only is None else sa.case((only, entry), else_=0)) / _INDEX_FILL
    latest = sa.select(size.label("size")).order_by(frames.c.id.desc()).limit(_WEIGHED_FRAMES).subquery()
    return float(connection.scalar(sa.select(sa.func.avg(latest.c.size))) or 0)


def _postgres_other_bytes(connection: sa.Connection) -> int:
    """Tables of pixels fill and empty, so they count for what they hold. The rest count for their files."""
    sizes = []
    for table in SCHEMA.tables.values():
        if table is not frames:
            blobs = [column for column in table.c if isinstance(column.type, sa.LargeBinary)]
            held = [sa.select(sa.func.sum(sa.func.pg_column_size(column))) for column in blobs]
            sizes += held or [sa.select(sa.func.pg_total_relation_size(sa.func.to_regclass(table.name)))]
    return sum(
        int(size or 0) for size in connection.execute(sa.select(*(s.scalar_subquery() for s in sizes))).one()
    )
