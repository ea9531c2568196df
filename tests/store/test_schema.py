from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from oddframe.errors import StoreError
from oddframe.store import metadata, schema, tables
from oddframe.store.database import Database, lock
from tests.support.agents import query


def test_the_migrations_build_the_declared_tables(db):
    with db.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, tables.SCHEMA) == []
        assert schema.revision(connection) == schema.REVISION


def test_replicas_that_start_together_migrate_once(db_url):
    def identity(_):
        with Database(db_url, create=True) as db, db.read() as connection:
            return metadata.get(connection, "identity")

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(identity, range(4)))) == 1


def test_a_newer_schema_is_refused_and_left_alone(db, db_url):
    with db.write() as connection:
        connection.execute(sa.text("UPDATE oddframe_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer oddframe"):
        Database(db_url, create=True)
    assert query(db, "SELECT * FROM oddframe_version") == [("9999",)]


def test_concurrent_read_then_write_loses_no_update(db, db_url):
    def increment(_):
        with Database(db_url) as own:
            for _ in range(25):
                with own.write() as connection:
                    lock(connection, "counter")
                    metadata.put(connection, "counter", (metadata.get(connection, "counter") or 0) + 1)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(increment, range(4)))
    with db.read() as connection:
        assert metadata.get(connection, "counter") == 100


def test_reading_does_not_create_a_database(tmp_path):
    with pytest.raises(StoreError, match="no database at"):
        Database(f"sqlite:///{tmp_path}/typo.db")
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"notes\.db.*not a database"):
        Database(f"sqlite:///{tmp_path}/notes.db", create=True)


def test_a_refused_connection_does_not_show_the_password(postgres):
    with pytest.raises(StoreError) as refusal:
        Database(f"postgresql://oddframe:hunter2@127.0.0.1:{postgres.port}/absent")
    assert "absent" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_password_with_an_at_sign_is_not_shown_as_a_host():
    with pytest.raises(StoreError, match="write that as %40"):
        Database("postgresql://oddframe:hun@ter2@127.0.0.1/name")
