import dataclasses

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.records import Frame, Outcome, Picture, Position
from oddframe.store import frame_detail, frames, observations, pictures, retention, sources
from oddframe.store.database import Database
from oddframe.store.top import top
from tests.support.agents import count, query
from tests.support.rows import scored, source_ids, store

DAY = 86_400


def test_a_replayed_frame_is_stored_once(db):
    (cam,) = source_ids(db, "cam")
    first, second = scored(cam, 10.0, 1.0), scored(cam, 11.0, 2.0)
    assert list(store(db, [first, first]).values()) == [first]
    assert list(store(db, [first, second]).values()) == [second]
    with db.read() as connection:
        assert sources.totals(connection)[cam]["scored"] == count(db) == 2


def test_origins_that_share_a_place_and_a_stamp_are_told_apart(db):
    (cam,) = source_ids(db, "cam")
    places = [Position("file", f"/in/{name}.png", -1, 0, -5) for name in ("a", "é")]
    added = store(db, [Outcome(Frame(place, 0, "cam", 1.0, 1.0), cam, "skipped") for place in places * 2])
    with db.read() as connection:
        assert [frame_detail.one(connection, frame).position for frame in added] == places


def test_a_reason_with_bytes_that_sql_refuses_is_stored(db):
    (cam,) = source_ids(db, "cam")
    store(
        db, [dataclasses.replace(scored(cam, 1.0, 0), status="rejected", score=None, error="chunk \0\udc80")]
    )
    assert query(db, "SELECT error FROM frame_rejects") == [(r"chunk \x00\udc80",)]


def test_a_batch_may_hold_more_frames_than_a_statement_takes_parameters(tmp_path):
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as db:
        (cam,) = source_ids(db, "cam")
        store(db, [scored(cam, 1.0, 1.0) for _ in range(33_000)], rolled_up=False)
        assert count(db, "pending") == 33_000


def test_a_unkeyed_source_waits_longer_for_a_stuck_partition(db):
    keyed, unkeyed = source_ids(db, "keyed", "unkeyed")
    store(
        db,
        [scored(keyed, 5.0, 1), dataclasses.replace(scored(unkeyed, 5.0, 1), unkeyed=True)],
        rolled_up=False,
    )
    taken = []
    for now in (20, 100, 700):
        with db.write() as connection:
            due = observations.take(connection, arrived_by=1.0, now=now, held=(), limit=9)
        taken.append([frame.source_id for frame in due])
    assert taken == [[], [keyed], [unkeyed]]


def test_a_unkeyed_frame_that_arrives_late_is_still_seen_in_its_turn(db):
    (cam,) = source_ids(db, "cam")
    prompt, late = (dataclasses.replace(scored(cam, time, 1), unkeyed=True) for time in (101.0, 100.0))
    late.frame = dataclasses.replace(late.frame, arrived_at=104.0)
    seen = []
    for outcomes, reached in (([prompt], 103.0), ([late], 110.5), ([], 112.0)):
        store(db, outcomes, rolled_up=False)
        with db.write() as connection:
            assert observations.earliest_pending(connection) == 101.0
            due = observations.take(connection, arrived_by=reached, now=0, held=(), limit=9)
        seen.append([frame.observation.event_time for frame in due])
    assert seen == [[], [100.0], [101.0]]


def test_a_score_comes_back_exactly(db):
    (cam,) = source_ids(db, "cam")
    outcome = scored(cam, 1_800_000_000.123456, 1.2345678901234, s=-0.1)
    store(db, [outcome])
    (seen,) = observations.stored(db, "cam")
    assert (seen.score, seen.event_time) == (outcome.score, outcome.frame.event_time)


def test_frame_scores_has_the_documented_columns(db):
    (cam,) = source_ids(db, "'; --")
    outcome = scored(cam, 5.0, 1.5, message_id="request-1", meta={"lane": 2})
    store(
        db, [outcome, dataclasses.replace(scored(cam, 6.0, 0), status="rejected", score=None, error="text")]
    )
    columns = "source, nll, complexity, s, surprise, kafka_topic, kafka_partition, kafka_offset, message_id, baseline"
    assert query(db, f"SELECT {columns} FROM frame_scores") == [
        ("'; --", 3.0, 4.0, -1.0, 1.5, "topic", 0, outcome.frame.position.offset, "request-1", "hash")
    ]
    assert query(db, "SELECT error FROM frame_rejects") == [("text",)]


def test_the_rules_see_a_row_that_commits_after_a_later_one(postgres):
    with Database(postgres.new_database(), create=True) as db:
        (cam,) = source_ids(db, "cam")
        with db.write() as slow:
            frames.add(slow, [scored(cam, 1.0, 1.0)], 0.0)
            store(db, [scored(cam, 2.0, 1.0)])
        store(db, [])
        assert query(db, "SELECT scored FROM hours") == [(2,)]


def test_retention_goes_by_storage_time_in_steps_and_keeps_roll_ups(db, monkeypatch):
    monkeypatch.setattr(retention, "STEP", 10)
    (cam,) = source_ids(db, "cam")
    now = 1000 * DAY
    store(db, [scored(cam, now - 40 * DAY + i, 9.0) for i in range(25)], now=now - 40 * DAY)
    store(db, [scored(cam, 5.0, 1.0), scored(cam, now, 2.0)], now=now)

    def step():
        return retention.step(db, RetentionSettings(minutes=5000 * DAY), PictureSettings(), now)

    assert list(iter(step, 0)) == [10, 10, 5]
    with db.read() as connection:
        assert [frame.surprise for frame in top(connection, 5)] == [2.0, 1.0]
        assert sources.totals(connection)[cam]["scored"] == 27


def test_retention_spares_frames_that_the_rules_have_not_seen(db):
    (cam,) = source_ids(db, "cam")
    store(db, [scored(cam, 1.0, 1.0)], rolled_up=False)
    assert retention.step(db, RetentionSettings(), PictureSettings(), 1000 * DAY) == 0


def test_pictures_keep_to_their_budget_and_expiry_and_the_oddest_stay(db):
    (cam,) = source_ids(db, "cam")
    added = store(db, [scored(cam, float(i), i / 2) for i in range(10)])
    drawn = [
        Picture(frame, cam, 0.0, each.score.surprise, bytes(900), bytes(100), False)
        for frame, each in added.items()
    ]
    with db.write() as connection:
        pictures.add(connection, drawn, 0.0)
    retention.step(db, RetentionSettings(), PictureSettings(budget=3500), DAY)
    assert sorted(query(db, "SELECT surprise FROM frames JOIN pictures ON frame_id = id")) == [
        (3.5,),
        (4.0,),
        (4.5,),
    ]
    retention.step(db, RetentionSettings(), PictureSettings(), 8 * DAY)
    assert (count(db, "pictures"), count(db)) == (0, 10)


def test_a_warming_row_has_channels_and_keeps_them_when_it_is_scored(db):
    (cam,) = source_ids(db, "cam")
    outcome = scored(cam, 1.0, 1.0)
    (frame,) = store(
        db, [dataclasses.replace(outcome, status="warming", score=None, channels={"noise": 2.0})]
    )
    assert [(row.score, row.channels) for row in observations.stored(db, "cam")] == [(None, {"noise": 2.0})]
    with db.write() as connection:
        frames.settle(connection, {frame: outcome.score}, 0.0)
    assert [row.channels for row in observations.stored(db, "cam")] == [
        {"noise": 2.0, **outcome.score.channels}
    ]
