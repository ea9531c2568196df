"""Databases as earlier releases left them."""

import gzip
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from oddframe.store import schema
from oddframe.store.columns import Time
from tests.support.data import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


@contextmanager
def engine_at(url, revision):
    """A plain engine of a database that is migrated so far and no further."""
    engine = sa.create_engine(url.replace("postgresql", "postgresql+psycopg"))
    try:
        with engine.begin() as connection:
            config = Config(attributes={"connection": connection, "version_table": schema.VERSION_TABLE})
            config.set_main_option("script_location", "oddframe_migrations:")
            command.upgrade(config, revision)
        yield engine
    finally:
        engine.dispose()


def restore(revision, url, folder):
    """Puts the fixture's content at `url`, which is on PostgreSQL or else is `oddframe.db` in the folder."""
    (folder / "oddframe.db").write_bytes(
        gzip.decompress((FIXTURES / f"schema-{revision}.db.gz").read_bytes())
    )
    if url.startswith("sqlite"):
        return

    def reflected(name, connection):
        table = sa.Table(name, sa.MetaData(), autoload_with=connection)
        for column in table.c:
            if revision != "0001" and isinstance(column.type, sa.DateTime):
                column.type = Time()
        return table

    with (
        engine_at(f"sqlite:///{folder}/oddframe.db", revision) as source,
        engine_at(url, revision) as target,
        source.connect() as old,
        target.begin() as new,
    ):
        new.exec_driver_sql("SET TIME ZONE 'UTC'")
        for name in sa.inspect(old).get_table_names():
            table = reflected(name, new)
            new.execute(table.delete())
            for row in old.execute(reflected(name, old).select()).mappings():
                new.execute(table.insert(), {key: value for key, value in row.items() if value is not None})
            if "id" in table.c and isinstance(table.c.id.type, sa.Integer):
                new.exec_driver_sql(
                    f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}"
                )
