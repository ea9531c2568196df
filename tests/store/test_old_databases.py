"""A released schema's fixture is never regenerated: a change that fails here needs a migration."""

import json
import os
import subprocess
import sys

import pytest
import sqlalchemy as sa

from oddframe.demo.cameras import Camera
from oddframe.records import Frame, Outcome
from oddframe.store import frame_detail, frames, schema, tables
from oddframe.store.database import Database
from oddframe.store.top import top
from tests.support.agents import count, drain, pngs, query, write_files
from tests.support.baselines import normal_images
from tests.support.command import rows
from tests.support.schemas import FIXTURES, engine_at, restore


@pytest.fixture
def old_url(db_url, tmp_path):
    restore("0001", db_url, tmp_path)
    return db_url


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_an_old_database_answers_as_it_did(db_url, tmp_path, revision):
    restore(revision, db_url, tmp_path)
    for name, then in json.loads((FIXTURES / f"schema-{revision}.json").read_text()).items():
        now = rows(name, "--db", db_url, *(("-k", 20) if name == "top" else ()))
        assert [{key: row[key] for key in old} for row, old in zip(now, then, strict=True)] == then


def table_rows(engine, name, order="1"):
    with engine.connect() as connection:
        return [
            dict(row)
            for row in connection.exec_driver_sql(f"SELECT * FROM {name} ORDER BY {order}").mappings()
        ]


def test_the_views_of_schema_0001_give_the_same_rows_and_users_own_views_survive(old_url):
    views = ("frame_scores", "frame_rejects", "mine")
    with engine_at(old_url, "0001") as engine:
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE VIEW mine AS SELECT frame, event_time, png FROM frame_scores")
        before = [table_rows(engine, name, "frame") for name in views]
    with Database(old_url), engine_at(old_url, schema.REVISION) as engine:
        after = [table_rows(engine, name, "frame") for name in views]
    assert before[0] and before[2]
    for old, new in zip(before, after, strict=True):
        for then, now in zip(old, new, strict=True):
            # A length was rounded to single precision, and in the views it no longer is.
            near = {k: pytest.approx(v, abs=1e-6) if isinstance(v, float) else v for k, v in then.items()}
            assert list(now)[: len(then)] == list(then) and {name: now[name] for name in then} == near


def test_frames_of_schema_0001_keep_their_values_their_places_and_their_ids(old_url):
    with engine_at(old_url, "0001") as engine:
        with engine.begin() as connection:
            connection.exec_driver_sql(
                """UPDATE frames SET meta = '{"lane": 2.0, "tags": ["a"]}' WHERE id / 2 * 2 = id"""
            )
            connection.exec_driver_sql("DELETE FROM frames WHERE id = (SELECT max(id) FROM frames)")
        old = table_rows(engine, "frames")
    with Database(old_url) as db, db.write() as connection:
        stored = frame_detail.several(connection, [row["id"] for row in old])
        for row in old:
            frame = stored[row["id"]]
            assert (frame.position.origin, frame.position.stamp) == (row["origin"], row["stamp"])
            if score := frame.seen.score:
                assert (score.baseline, score.scene.complexity) == (row["baseline"], row["complexity"])
                assert score.scene.lengths == {name: row[name] for name in score.scene.lengths}
        found = top(connection, 99, where={"lane": ["2"], "tags": ["a"]}, every_frame=True)
        assert (
            {each.frame for each in found}
            == {row["id"] for row in old if row["id"] % 2 == 0 and row["surprise"] is not None}
            != set()
        )
        replayed = [
            Outcome(Frame(each.position, each.item, "", 1.0, 1.0), 1, "skipped") for each in stored.values()
        ]
        assert frames.add(connection, replayed, 1.0) == {}
        (new,) = frames.add(connection, [Outcome(Frame(frame.position, 99, "", 1.0, 1.0), 1, "skipped")], 1.0)
        assert new > old[-1]["id"] + 1


KILLED_NEAR_THE_END = """
import os, signal, sys
import sqlalchemy as sa
from oddframe.store.database import Database

@sa.event.listens_for(sa.Engine, "before_cursor_execute")
def die(connection, cursor, statement, *_):
    if "CREATE INDEX frames_time" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

Database(sys.argv[1])
"""


def test_an_upgrade_that_is_killed_loses_nothing(old_url):
    def everything():
        with engine_at(old_url, "0001") as engine:
            names = sa.inspect(engine).get_table_names() + sa.inspect(engine).get_view_names()
            return {name: sorted(map(repr, table_rows(engine, name))) for name in names}

    before = everything()
    assert subprocess.run([sys.executable, "-c", KILLED_NEAR_THE_END, old_url]).returncode == -9
    assert everything() == before
    with Database(old_url) as db:
        assert count(db, "frame_scores") == len(before["frame_scores"]) > 0


def test_no_time_of_schema_0001_is_left_as_text(tmp_path):
    restore("0001", url := f"sqlite:///{tmp_path}/oddframe.db", tmp_path)
    with Database(url) as db:
        for table in tables.SCHEMA.tables.values():
            for column in (each.name for each in table.c if isinstance(each.type, tables.Time)):
                assert count(db, f"{table.name} WHERE typeof({column}) NOT IN ('integer', 'null')") == 0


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
    restore("0002", db_url, tmp_path)
    road, states = Camera("road"), []
    with Database(db_url) as db:
        ((began,),) = query(db, sa.select(sa.func.min(tables.frames.c.event_time)))
        for first, last, fault in ((30, 50, "blur"), (50, 250, None)):
            (folder := tmp_path / "in" / "road").mkdir(parents=True, exist_ok=True)
            for number in range(first, last):
                (folder / f"{number}.jpg").write_bytes(road.frame(number, fault, 2))
                os.utime(folder / f"{number}.jpg", (began + number / 2,) * 2)
            drain(db, tmp_path / "in", learn={"over": "1h"}, retention={"frames": "36500d"})
            states += query(db, "SELECT reason, resolved_at IS NULL FROM alerts WHERE kind != 'silent'")
    assert states == [("blurred", True), ("blurred", False)]
