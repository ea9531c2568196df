"""Each camera's remembered looks, and the saved state of the monitor that admits them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store import marks
from oddframe.store.database import insert, lock
from oddframe.store.tables import looks, monitors, sources


class Key(NamedTuple):
    source_id: int
    memory: int
    """Which of the source's memories: an accepted change begins a new one, and a roll back returns to the old."""


class Listed(NamedTuple):
    id: int
    seen_at: float


def _of(table: sa.Table, key: Key) -> sa.ColumnElement[bool]:
    return (table.c.source_id == key.source_id) & (table.c.memory == key.memory)


def _in_use(table: sa.Table) -> sa.ColumnElement[bool]:
    return (table.c.source_id == sources.c.id) & (table.c.memory == sources.c.memory)


def listing(connection: sa.Connection, source_id: int) -> list[Listed]:
    """Those in use, the newest first."""
    query = sa.select(looks.c.id, looks.c.time).where(_in_use(looks), sources.c.id == source_id)
    return [Listed(*row) for row in connection.execute(query.order_by(looks.c.time.desc()))]


def content(connection: sa.Connection, look_id: int) -> bytes:
    """As `imaging.look.Look.from_bytes` takes it."""
    found: bytes | None = connection.scalar(sa.select(looks.c.content).where(looks.c.id == look_id))
    if found is None:
        raise InputError(f"there is no look {look_id}; it may have been removed or replaced")
    return found


def remove(connection: sa.Connection, look_id: int) -> None:
    """Running agents follow within seconds."""
    lock(connection, "sources")
    row = connection.execute(
        looks.delete().where(looks.c.id == look_id).returning(*looks.c[Key._fields])
    ).first()
    if row is None:
        raise InputError(f"there is no look {look_id}; it may have been removed or replaced")
    connection.execute(
        monitors.update().where(_of(monitors, Key(*row))).values(revision=monitors.c.revision + 1)
    )


def revisions(connection: sa.Connection) -> dict[Key, int]:
    """Of the memories in use. Each change to a memory raises its revision."""
    query = sa.select(*monitors.c[*Key._fields, "revision"]).where(_in_use(monitors))
    return {Key(source_id, memory): revision for source_id, memory, revision in connection.execute(query)}


def state(connection: sa.Connection, key: Key) -> Any:
    """A row of `monitors`, or None."""
    return connection.execute(monitors.select().where(_of(monitors, key))).first()


def times(connection: sa.Connection, key: Key) -> list[float]:
    return list(connection.scalars(sa.select(looks.c.time).where(_of(looks, key)).order_by(looks.c.id)))


def rows(connection: sa.Connection, key: Key, at: Collection[float]) -> Sequence[Any]:
    return connection.execute(
        looks.select().where(_of(looks, key), looks.c.time.in_(at)).order_by(looks.c.id)
    ).all()


def save(
    connection: sa.Connection,
    key: Key,
    monitor: Mapping[str, Any],
    added: Sequence[Mapping[str, Any]],
    dropped: Collection[float],
) -> int:
    """Returns the memory's new revision. Needs the sources' lock."""
    if dropped:
        connection.execute(looks.delete().where(_of(looks, key), looks.c.time.in_(dropped)))
    if added:
        connection.execute(
            insert(connection, looks).on_conflict_do_nothing(), [{**row, **key._asdict()} for row in added]
        )
    statement = insert(connection, monitors).values(**key._asdict(), **monitor, revision=1)
    statement = statement.on_conflict_do_update(
        index_elements=monitors.primary_key, set_={**monitor, "revision": monitors.c.revision + 1}
    )
    revision: int = connection.execute(statement.returning(monitors.c.revision)).scalar_one()
    return revision


def forget(connection: sa.Connection, source_id: int, keep: Collection[int]) -> None:
    """Delete all of the source's memories but those."""
    for table in (looks, monitors):
        connection.execute(table.delete().where(table.c.source_id == source_id, table.c.memory.not_in(keep)))


def copy(connection: sa.Connection, key: Key, memory: int) -> None:
    """Begin a memory with all that another holds."""
    for table in (looks, monitors):
        names = [column.name for column in table.c if column.name != "id"]
        columns = [sa.literal(memory) if name == "memory" else table.c[name] for name in names]
        rows = sa.select(*columns).where(_of(table, key)).order_by(*table.primary_key)
        connection.execute(table.insert().from_select(names, rows))


def erase_pixels(connection: sa.Connection) -> None:
    connection.execute(looks.delete())
    marks.erase_pixels(connection)
    connection.execute(monitors.update().where(monitors.c.state != b"").values(state=b""))


class Growth(NamedTuple):
    """Of the looks that a model can be fitted on."""

    looks: int
    new: int
    """Those that no fit has been given yet."""
    first: float
    last: float
    last_fitted: float | None


def growth(connection: sa.Connection) -> dict[int, Growth]:
    """By source."""
    time, count = looks.c.time, sa.func.count
    fitted = sa.case((looks.c.fitted, time))
    query: Any = sa.select(
        looks.c.source_id,
        count(),
        count() - count(fitted),
        sa.func.min(time),
        sa.func.max(time),
        sa.func.max(fitted),
    ).where(_in_use(looks), looks.c.frame_id.is_not(None))
    return {row[0]: Growth(*row[1:]) for row in connection.execute(query.group_by(looks.c.source_id))}


def take_for_fit(connection: sa.Connection, key: Key) -> Sequence[Any]:
    """Each look's frame, time, preprocessing and views."""
    given = looks.update().where(_of(looks, key), looks.c.frame_id.is_not(None)).values(fitted=True)
    return connection.execute(given.returning(*looks.c["frame_id", "time", "preprocessing", "views"])).all()
