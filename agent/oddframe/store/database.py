"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import functools
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from oddframe.errors import StoreError
from oddframe.store import schema
from oddframe.store.sqlite_disk import DiskFullError, SqliteDisk
from oddframe.store.tables import SCHEMA

# A replica that freezes while it holds the rules' lock must not stop the others for long. It is set for each
# transaction, since behind a pooler a session's settings would fall to other clients.
_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '120s'"
_NO_SPACE = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
_VIEWS = ("frame_scores", "frame_rejects", "frame_channels", "alert_history")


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
        self.disk = (
            SqliteDisk(Path(str(self._engine.url.database))) if self._engine.name == "sqlite" else None
        )
        """A server's disk cannot be seen from here."""
        if self.disk:
            self.disk.release_if_full()
            sa.event.listen(self._engine, "connect", self.disk.limit_log)
        with self.read() as connection:
            revision = schema.revision(connection)
        if revision is None and not create:
            raise StoreError(f"{self.name} holds no oddframe data; check --db, or start `oddframe run` on it")
        if revision != schema.REVISION:
            with self.write() as connection:
                lock(connection, "schema")
                if schema.revision(connection) is None:
                    _check_usable(connection, self.name)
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
    def write(self, *, bulk: bool = False) -> Iterator[sa.Connection]:
        """A `bulk` write is refused while a disk still has the room that retention and alerts need."""
        # A deferred SQLite transaction that reads and then writes can lose to another writer.
        with self._one_writer, self._transaction("BEGIN IMMEDIATE") as connection:
            if bulk and self.disk and self.disk.room(connection) < 0:
                raise DiskFullError(self.name)
            yield connection

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(sqlite_begin if self._engine.name == "sqlite" else _IDLE_LIMIT)
                yield connection
        except sa.exc.DBAPIError as error:
            if self.disk and getattr(error.orig, "sqlite_errorname", None) in _NO_SPACE:
                self._make_room(self.disk)
                raise DiskFullError(self.name) from error
            raise StoreError(f"the database {self.name} failed: {error.orig}") from error
        except sa.exc.TimeoutError as error:
            raise StoreError(f"the database {self.name} has no free connection") from error

    def _make_room(self, disk: SqliteDisk) -> None:
        """Once the log has been copied into the file, SQLite writes over it instead of making it longer."""
        disk.release()
        with suppress(sa.exc.DBAPIError), self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")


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


def _check_usable(connection: sa.Connection, name: str) -> None:
    """Before the first table is made."""
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise StoreError(
                f"{name} has the encoding {encoding}, and the names of sources and files need UTF8; "
                "make a database with CREATE DATABASE oddframe ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
            )
    catalog = sa.inspect(connection)
    own = catalog.default_schema_name
    present = {each.lower() for each in (*catalog.get_table_names(own), *catalog.get_view_names(own))}
    if taken := sorted(present & {*SCHEMA.tables, *_VIEWS}):
        raise StoreError(
            f"{name} holds another program's {', '.join(map(repr, taken))}, and oddframe needs tables of those "
            "names; give it a database of its own, or on PostgreSQL a role whose search_path is an empty schema"
        )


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
        # Or an SQL_ASCII database would answer in bytes, and fail before it could be told what is wrong.
        encoding = {"client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=patience | encoding | dict(url.query))
        engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        sa.event.listen(engine, "connect", _prepare_only_if_direct)
        return engine
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StoreError(f"--db must name an SQLite file or a PostgreSQL database, like {forms}")
    if not create and not Path(str(url.database)).exists():
        raise StoreError(f"there is no database at {url.database}; check --db, or start `oddframe run` first")
    engine = sa.create_engine(
        url, connect_args={"timeout": 60, "isolation_level": None}, hide_parameters=True
    )
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def _prepare_only_if_direct(connection: Any, _: object) -> None:
    """A pooler may run each transaction in another session, which lacks this one's prepared statements.

    It gives itself away by making up the process id that a client is told when it connects.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid:
        connection.prepare_threshold = None
    connection.commit()


def _make_durable(connection: Any, _: object) -> None:
    """Offsets are committed on the strength of a commit here, so it must survive a power cut."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
