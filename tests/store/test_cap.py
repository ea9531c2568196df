import random

import pytest
from sqlalchemy import func, select

from oddframe.records import Alert, Picture
from oddframe.store import alerts, cap, pictures, tables, usage
from oddframe.store.alerts import StoredAlert
from oddframe.store.sqlite_disk import used
from tests.support.agents import count, query
from tests.support.rows import scored, source_ids, store

META = {"note": "x" * 600}


def measure(db):
    with db.read() as connection:
        return usage.measure(connection)


def ids(db):
    return {frame for (frame,) in query(db, "SELECT id FROM frames")}


def test_old_calm_frames_go_first_and_what_someone_may_ask_for_stays(db):
    (cam,) = source_ids(db, "cam")
    added = list(store(db, [scored(cam, i, 5.0 if i % 50 == 0 else 0.3, meta=META) for i in range(4000)]))
    with db.write() as connection:
        frozen = Alert("a", "frozen", "frozen", "cam", 110, "frozen", "", resolved_at=119)
        alerts.save(connection, StoredAlert(frozen, "frozen", []))
        pictures.add(connection, [Picture(added[7], cam, 7, 0.3, b"x", b"x", True)], 0)
        mark = {"frame_id": added[9], "source_id": cam, "event_time": 9, "marked_at": 9, "channels": {}}
        connection.execute(tables.marks.insert(), mark | {"label": "odd"})
    list(cap.steps(db, max_size := int(0.6 * measure(db).size)))
    assert 0.5 * max_size < measure(db).size <= max_size
    assert ids(db) & set(added[:1000]) == {*added[:1000:50], *added[110:120], added[7], added[9]}
    assert ids(db) >= set(added[-800:])

    # Deleted rows' room is not counted, though the files are as large as before.
    before = count(db)
    list(cap.steps(db, max_size))
    assert count(db) == before


def test_a_long_fault_does_not_crowd_out_the_frames_since(db):
    (cam,) = source_ids(db, "cam")
    added = list(store(db, [scored(cam, i, 9.0 if i < 3000 else 0.3, meta=META) for i in range(3500)]))
    list(cap.steps(db, max_size := int(0.6 * measure(db).size)))
    assert measure(db).size <= max_size
    assert ids(db) == set(added[-count(db) :]) > set(added[3000:])


def test_frames_that_the_rules_have_not_seen_outlast_any_cap(db):
    (cam,) = source_ids(db, "cam")
    store(db, [scored(cam, i, 0.3) for i in range(300)], rolled_up=False)
    list(cap.steps(db, 1000))
    assert count(db) == 300


def test_other_tables_cannot_take_all_of_the_cap(db):
    (cam,) = source_ids(db, "cam")
    added = list(store(db, [scored(cam, i, 0.3, meta=META) for i in range(1000)]))
    before = measure(db)
    with db.write() as connection:
        noise = random.Random(0).randbytes(3_000_000)
        pictures.add(connection, [Picture(added[-1], cam, 0, 0.3, noise, b"", True)], 0)
    list(cap.steps(db, int(1000 * before.frame_bytes)))
    assert count(db) == pytest.approx(500, rel=0.1)


def test_a_frames_size_is_near_what_the_files_grow_by(db):
    def taken():
        with db.read() as connection:
            return (
                used(connection)
                if db.disk
                else connection.scalar(select(func.pg_total_relation_size("frames")))
            )

    cameras, empty = source_ids(db, "a", "b", "c"), taken()
    store(db, [scored(cameras[i % 3], i / 10, i * 0.618 % 2, message_id=f"m{i}") for i in range(5000)])
    assert measure(db).frame_bytes == pytest.approx((taken() - empty) / 5000, rel=0.2)


def test_many_frames_are_counted_from_a_few_stretches(db, monkeypatch):
    monkeypatch.setattr(usage, "_IDS_A_PROBE", 10)
    (cam,) = source_ids(db, "cam")
    store(db, [scored(cam, i, 5.0 if i % 10 == 0 else 0.3, meta=META) for i in range(3000)])
    list(cap.steps(db, int(0.7 * measure(db).size)))
    assert count(db) < 2500
    assert measure(db).frames == pytest.approx(count(db), rel=0.05)
