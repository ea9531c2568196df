import time

import pytest

from oddframe.records import Progress
from oddframe.store import activity, tables, timeline, watermarks
from tests.support.rows import scored, source_ids, store

START = 1_500_001_200.0  # On the hour.


def test_every_resolution_counts_each_frame_once_and_keeps_the_peak(db):
    (cam,) = source_ids(db, "cam")
    count, spike = 2880, 700
    store(db, [scored(cam, START + 120 * n, 9.0 if n == spike else 0.5) for n in range(count)])
    store(db, [scored(cam, START + 120 * spike + n / 100, 0.5) for n in range(1, 2001)])
    with db.read() as connection:
        for first, last, by_frame in (
            (0, count - 1, False),
            (400, 1000, False),
            (spike - 1, spike + 1, True),
        ):
            points = timeline.points(connection, cam, START + 120 * first, START + 120 * last)
            assert sum(point.frames for point in points) == last - first + 1 + 2000
            assert len(points) <= timeline.POINTS + 1
            (peak,) = (point for point in points if point.peak == 9)
            assert peak.since <= START + 120 * spike <= peak.until and (peak.frame is not None) == by_frame
    with db.write() as connection:
        connection.execute(tables.frames.delete())
        connection.execute(tables.minutes.delete())
        assert [point.mean for point in timeline.points(connection, cam, START, START + 3600)] == [0.5, 0.5]


def test_a_folder_of_one_instant_years_ago_still_has_a_timeline(db):
    (cam,) = source_ids(db, "cam")
    added = store(db, [scored(cam, START, n / 100) for n in range(480)])
    with db.read() as connection:
        points = timeline.points(connection, cam, *timeline.extent(connection, cam))
        assert [point.frame for point in points] == sorted(added)[1::2]
        assert activity.recent(connection, [cam], time.time())[cam].surprise > 4
        assert activity.recent(connection, [cam], START + 1)[cam].rate is None


def test_rate_and_surprise_follow_the_last_frames_and_the_trend_the_last_hour(db):
    old, young, stopped, hourly = source_ids(db, "old", "young", "stopped", "hourly")
    now = START + 1800
    for source, first, last in ((old, 0, 1800), (young, 1700, 1800), (stopped, 0, 1780)):
        store(db, [scored(source, START + n, 3.0 if n >= last - 6 else 1.0) for n in range(first, last, 2)])
    store(db, [scored(hourly, now - 3600 * n, 3.0 if n < 4 else 1.0) for n in range(1, 30)])
    with db.read() as connection:
        found = activity.recent(connection, ids := [old, young, stopped, hourly], now)
    assert [found[each].rate for each in ids] == pytest.approx([0.5, 0.5, 0, 1 / 3600])
    assert [found[each].surprise for each in ids] == [3] * 4
    assert found[old].trend == [None] * 15 + [1.0] * 14 + [1.1]
    with db.write() as connection:
        watermarks.advance(connection, [Progress("behind", now - 20, now - 20)], now)
        assert activity.recent(connection, [stopped], now)[stopped].rate == 0.5
