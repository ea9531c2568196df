"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import functools
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from oddframe.errors import StoreError
from oddframe.store import schema


class Database:
    """An open database at this release's schema. Any fault of the server surfaces as StoreError."""

    def __init__(self, url: str, *, create: bool = False) -> None:
        self.url = url
        self._engine = _engine(url, create)
        self.name = self._engine.url.set(query={}).render_as_string(hide_password=True)
        # SQLite's busy handler sleeps and is not fair, so this process's writers queue here instead.
        self._one_writer: AbstractContextManager[object] = (
            threading.Lock() if self._engine.name == "sqlite" else nullcontext()
        )
        with self.read() as connection:
            revision = schema.revision(connection)
        if revision is None and not create:
            raise StoreError(f"{self.name} holds no oddframe data; check --db, or start `oddframe run` on it")
        if revision != schema.REVISION:
            with self.write() as connection:
                lock(connection, "schema")
                schema.upgrade(connection, self.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    def read(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction("BEGIN")

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        # A deferred SQLite transaction that reads and then writes can lose to another writer.
        with self._one_writer, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if self._engine.name == "sqlite":
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except sa.exc.DBAPIError as error:
            raise StoreError(f"the database {self.name} failed: {error.orig}") from error
        except sa.exc.TimeoutError as error:
            raise StoreError(f"the database {self.name} has no free connection") from error


def lock(connection: sa.Connection, name: str, *, wait: bool = True) -> bool:
    """Keep other replicas out until this write transaction ends. SQLite has one writer anyway."""
    if connection.dialect.name == "sqlite":
        return True
    take = sa.func.pg_advisory_xact_lock if wait else sa.func.pg_try_advisory_xact_lock
    key = sa.literal(zlib.crc32(f"oddframe {name}".encode()), sa.BigInteger)
    return bool(connection.scalar(sa.select(take(key)))) or wait


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that knows ON CONFLICT."""
    return _insert(connection.dialect.name, table)


@functools.cache
def _insert(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """Kept, since making its `excluded` columns takes longer than running it."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table)
        changed = {
            name: statement.excluded[name] for name in rows[0] if name not in table.primary_key.columns
        }
        connection.execute(
            statement.on_conflict_do_update(index_elements=table.primary_key, set_=changed), rows
        )


def in_parts(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    """Few enough for one IN: both databases limit the parameters of a statement."""
    return (ids[start : start + 10_000] for start in range(0, len(ids), 10_000))


def greater(left: sa.ColumnElement[Any], right: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """The larger value, where NULL is the smallest. The two dialects' own functions disagree on that."""
    return sa.case((sa.or_(left.is_(None), right > left), right), else_=left)


def _engine(text: str, create: bool) -> sa.Engine:
    forms = "sqlite:///oddframe.db or postgresql://user:password@host/name"
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreError(f"--db is not a database URL; write it like {forms}") from None
    if "@" in (url.host or "") + (url.database or "") and url.password:
        raise StoreError("--db has an @ in its password; write that as %40")
    if url.get_backend_name() in ("postgresql", "postgres"):
        # Without these, a server that vanishes holds a connection for hours.
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
        url = url.set(drivername="postgresql+psycopg", query=patience | dict(url.query))
        engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        # A replica that freezes while it holds the rules' lock must not stop the others for long.
        _on_connect(engine, "SET idle_in_transaction_session_timeout = '120s'")
        return engine
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StoreError(f"--db must name an SQLite file or a PostgreSQL database, like {forms}")
    if not create and not Path(str(url.database)).exists():
        raise StoreError(f"there is no database at {url.database}; check --db, or start `oddframe run` first")
    engine = sa.create_engine(
        url, connect_args={"timeout": 60, "isolation_level": None}, hide_parameters=True
    )
    # Offsets are committed on the strength of a commit here, so it must survive a power cut.
    _on_connect(engine, "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL")
    return engine


def _on_connect(engine: sa.Engine, *statements: str) -> None:
    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
