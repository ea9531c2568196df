"""Databases as people have them: behind a pooler, in another encoding, or shared with another program."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from oddframe.baselines.file import Baseline
from oddframe.errors import StoreError
from oddframe.store import database, metadata
from oddframe.store.database import Database, lock
from oddframe.store.top import top
from tests.support.agents import count, drain, pngs, query, write_files
from tests.support.baselines import normal_images
from tests.support.needs import need
from tests.support.postgres import pgbouncer

TIMEOUT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture
def pooled(postgres):
    need(pgbouncer(), "PgBouncer is not installed")
    with postgres.pooled(postgres.new_database(), sessions=3) as url:
        yield url


def test_replicas_behind_pgbouncer_migrate_once_and_lose_no_update(pooled):
    def replica(_):
        with Database(pooled, create=True) as db:
            for _ in range(15):
                with db.write() as connection:
                    lock(connection, "counter")
                    metadata.put(connection, "counter", (metadata.get(connection, "counter") or 0) + 1)

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(replica, range(5)))
    with Database(pooled) as db, db.read() as connection:
        assert metadata.get(connection, "counter") == 75


def test_locks_and_settings_end_with_their_transaction_behind_pgbouncer(pooled):
    with Database(pooled, create=True) as db:
        with db.write() as first, db.write() as second:
            assert lock(first, "rules", wait=False)
            assert not lock(second, "rules", wait=False)
            assert [each.scalar(sa.text(TIMEOUT)) for each in (first, second)] == ["2min"] * 2
        assert query(db, "SELECT * FROM pg_locks WHERE locktype = 'advisory'") == []
    with psycopg.connect(pooled, autocommit=True, prepare_threshold=None) as neighbour:
        assert {neighbour.execute(TIMEOUT).fetchone() for _ in range(6)} == {("0",)}


def test_an_agent_runs_behind_pgbouncer(pooled, tmp_path, baseline_file):
    write_files(tmp_path / "in", pngs(normal_images(60)))
    with Database(pooled, create=True) as db:
        drain(db, tmp_path / "in", Baseline.load(baseline_file), batch={"count": 4})
        assert (count(db, "frame_scores"), count(db, "pending")) == (60, 0)
        assert count(db, "pg_prepared_statements") == 0
        with db.read() as connection:
            assert len(top(connection, 20, every_frame=True)) == 20


def test_a_direct_connection_still_prepares_statements(postgres):
    with Database(postgres.new_database(), create=True) as db:
        assert [count(db, "pg_prepared_statements") for _ in range(10)][-1] > 0


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_is_not_utf8_is_refused(postgres, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' TEMPLATE template0")
    with pytest.raises(StoreError, match=f"has the encoding {encoding}.*CREATE DATABASE"):
        Database(url, create=True)


def test_another_programs_frames_table_is_named_and_left_alone(db_url):
    other = sa.create_engine(db_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with other.begin() as connection:
        connection.execute(sa.text("CREATE TABLE Frames (path TEXT)"))
    with pytest.raises(StoreError, match="another program's 'frames'"):
        Database(db_url, create=True)
    assert [name.lower() for name in sa.inspect(other).get_table_names()] == ["frames"]


def test_an_empty_schema_serves_beside_another_programs_tables(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as other:
        other.execute("CREATE TABLE frames AS SELECT 1 AS theirs")
        other.execute("CREATE SCHEMA own")
        other.execute(f"ALTER ROLE oddframe IN DATABASE {other.info.dbname} SET search_path = own, public")
    with Database(url, create=True) as db:
        assert (count(db, "frames"), count(db, "public.frames")) == (0, 1)


def test_every_view_that_a_migration_would_replace_is_checked_for(tmp_path):
    with Database(f"sqlite:///{tmp_path}/new.db", create=True) as db, db.read() as connection:
        assert set(sa.inspect(connection).get_view_names()) == set(database._VIEWS)
