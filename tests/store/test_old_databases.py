"""The fixtures are never regenerated: a change that fails here needs a migration."""

import gzip
import json

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from oddframe.demo.cameras import Camera
from oddframe.store import schema
from oddframe.store.database import Database
from tests.support.agents import count, drain, pngs, query, write_files
from tests.support.baselines import normal_images
from tests.support.command import rows
from tests.support.data import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def old_url(db_url, tmp_path):
    (tmp_path / "oddframe.db").write_bytes(gzip.decompress((FIXTURES / "schema-0001.db.gz").read_bytes()))
    if db_url.startswith("postgresql"):
        copy_to_postgres(f"sqlite:///{tmp_path}/oddframe.db", db_url, "0001")
    return db_url


def copy_to_postgres(source_url, url, revision):
    source, target = (
        sa.create_engine(source_url),
        sa.create_engine(url.replace("postgresql", "postgresql+psycopg")),
    )
    with source.connect() as old, target.begin() as new:
        config = Config(attributes={"connection": new, "version_table": schema.VERSION_TABLE})
        config.set_main_option("script_location", "oddframe_migrations:")
        command.upgrade(config, revision)
        new.exec_driver_sql("SET TIME ZONE 'UTC'")
        for name in sa.inspect(old).get_table_names():
            table = sa.Table(name, sa.MetaData(), autoload_with=new)
            new.execute(table.delete())
            for row in old.execute(sa.Table(name, sa.MetaData(), autoload_with=old).select()).mappings():
                new.execute(table.insert(), {key: value for key, value in row.items() if value is not None})
            if "id" in table.c and isinstance(table.c.id.type, sa.Integer):
                new.exec_driver_sql(
                    f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}"
                )
    source.dispose()
    target.dispose()


def test_schema_0001_answers_as_it_did(old_url):
    for name, then in json.loads((FIXTURES / "schema-0001.json").read_text()).items():
        now = rows(name, "--db", old_url, *(("-k", 20) if name == "top" else ()))
        assert [{key: row[key] for key in old} for row, old in zip(now, then, strict=True)] == then


def test_an_agent_carries_on_from_schema_0001(old_url, tmp_path, webhook):
    """With its baseline, its open alert, its undelivered notifications and its half-finished warm-up."""
    write_files(tmp_path / "in" / "gate", pngs(normal_images(230, seed=23, side=64)))
    write_files(tmp_path / "in" / "yard", pngs(normal_images(100, seed=24)))
    with Database(old_url) as db:
        (open_alert,) = query(db, "SELECT id FROM alerts WHERE resolved_at IS NULL")[0]
        drain(
            db,
            tmp_path / "in",
            learn={"frames": 100},
            retention={"frames": "36500d"},
            receivers=[{"kind": "webhook", "url": webhook.url}],
        )
        assert count(db, "frame_scores WHERE source = 'yard'") == 3 + 100
        assert count(db, "frames WHERE collected AND id < 16") == 3
        assert count(db, "frame_scores WHERE source = 'gate'") == 11 + 230
    for state in ("firing", "resolved"):
        assert open_alert in [alert["id"] for alert in webhook.alerts(state)]


def test_a_camera_carries_on_from_schema_0002(db_url, tmp_path):
    """With its looks, its monitor's state and its open alert."""
    (tmp_path / "oddframe.db").write_bytes(gzip.decompress((FIXTURES / "schema-0002.db.gz").read_bytes()))
    if db_url.startswith("postgresql"):
        copy_to_postgres(f"sqlite:///{tmp_path}/oddframe.db", db_url, "0002")
    road, states = Camera("road"), []
    with Database(db_url) as db:
        for first, fault in ((30, "blur"), (100, None)):
            (folder := tmp_path / "in" / "road").mkdir(parents=True, exist_ok=True)
            for number in range(first, first + 70):
                (folder / f"{number}.jpg").write_bytes(road.frame(number, fault, 2))
            drain(db, tmp_path / "in", learn={"over": "1h"}, retention={"frames": "36500d"})
            states += query(db, "SELECT reason, resolved_at IS NULL FROM alerts WHERE kind != 'silent'")
    assert states == [("blurred", True), ("blurred", False)]
