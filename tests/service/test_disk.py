"""SQLite on a small disk that really fills."""

import subprocess
import time
from contextlib import closing, suppress
from itertools import count as counting

import pytest
from structlog.testing import capture_logs

from oddframe.config.settings import Settings
from oddframe.notify.dispatcher import Dispatcher
from oddframe.records import Progress
from oddframe.service.disk import DiskWatch
from oddframe.store import cap, frames, observations, retention, rollups, watermarks
from oddframe.store.database import Database
from oddframe.store.sqlite_disk import DiskFullError, used
from tests.support.agents import count, live, pngs, write_files
from tests.support.baselines import normal_images
from tests.support.needs import need
from tests.support.processes import wait_until
from tests.support.rows import scored, source_ids
from tests.web.conftest import client_of

DAY = 86_400
# With it, a few thousand frames fill the disk.
META = {"note": "x" * 1500}


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mounted = subprocess.run(["sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0"', folder]).returncode == 0
    need(mounted, "cannot mount a tmpfs; that takes Linux and root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def opened(disk):
    return Database(f"sqlite:///{disk}/oddframe.db", create=True)


def add(db, now, number=100):
    (cam,) = source_ids(db, "cam")
    with db.write(bulk=True) as connection:
        frames.add(connection, [scored(cam, now, 0.5, meta=META) for _ in range(number)], now)
        rollups.add(connection, observations.take(connection, arrived_by=2**34, now=0, held=(), limit=number))


def fill_with_frames(db, now):
    with pytest.raises(DiskFullError, match="is full; make room"):
        while True:
            add(db, now)


def fill_from_outside(disk):
    with suppress(OSError), (disk / "other").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def expire(db, now):
    while retention.step(db, Settings().retention, Settings().pictures, now):
        pass


@pytest.mark.parametrize("neighbour", [False, True])
def test_retention_frees_a_full_disk_month_after_month(disk, neighbour):
    with opened(disk) as db:
        held = []
        for month in range(2):
            DiskWatch(db).step(Settings(), now := (1000 + 31 * month) * DAY)
            fill_with_frames(db, now)
            held.append(count(db))
            if neighbour:
                fill_from_outside(disk)
            expire(db, now + 31 * DAY)
            assert count(db) == 0
    assert min(held) > 0.8 * held[0] > 1000


def test_the_cap_frees_a_disk_that_another_program_has_filled(disk):
    with opened(disk) as db:
        DiskWatch(db).step(Settings(), DAY)
        for _ in range(25):
            add(db, DAY)
        fill_from_outside(disk)
        fill_with_frames(db, DAY)
        list(cap.steps(db, 2_000_000))
        with db.read() as connection:
            assert 1_500_000 < used(connection) <= 2_000_000
        add(db, DAY)


def test_an_agent_that_starts_on_a_full_disk_makes_room_and_goes_on(disk, tmp_path, baseline):
    with opened(disk) as db, closing(DiskWatch(db)) as watch:
        watch.step(Settings(), then := time.time() - 2 * DAY)
        fill_with_frames(db, then)
    fill_from_outside(disk)
    write_files(tmp_path / "in", pngs(normal_images(20)))
    with opened(disk) as db, live(db, tmp_path / "in", baseline, retention={"frames": "1d"}):
        wait_until(lambda: count(db, "frames") == count(db, "frame_scores WHERE file IS NOT NULL") == 20, 40)


def test_receivers_hear_that_the_disk_is_filling_then_that_it_is_full_then_of_the_end(disk, webhook):
    settings = Settings(receivers=[{"kind": "webhook", "url": webhook.url}])
    with opened(disk) as db, closing(Dispatcher(db, settings)) as dispatcher, capture_logs() as lines:
        watch, clock = DiskWatch(db), counting(time.time() - DAY, 60)

        def minute():
            watch.step(settings, now := next(clock))
            dispatcher.flush()
            return now

        while not webhook.alerts("firing"):
            add(db, minute())
        warned_at = count(db)
        with pytest.raises(DiskFullError):
            while True:
                add(db, minute())
        minute()
        assert [alert["reason"] for alert in webhook.alerts("firing")] == ["filling up", "full"]
        assert count(db) - warned_at >= 2000
        assert "will be full in about" in webhook.alerts("firing")[0]["evidence"]
        assert [line["event"] for line in lines].count("the database will outgrow its disk") == 1

        assert not webhook.alerts("resolved")
        subprocess.run(["mount", "-o", "remount,size=1g", disk], check=True)
        minute()
        assert len(webhook.alerts("resolved")) == 2


def test_the_forecast_is_in_the_log_the_status_and_the_metrics(db):
    start = time.time() - DAY
    for minute in range(9):
        add(db, start + 60 * minute, 60)
    with capture_logs() as lines, closing(DiskWatch(db)) as watch:
        watch.step(Settings(retention={"frames": "1d"}), time.time())
    assert [line["frames_a_day"] for line in lines] == [DAY]
    with client_of(db) as client:
        told = client.get("/api/status").json()["disk"]
        assert told["final_size"] == pytest.approx(DAY * told["frame_bytes"], rel=0.05)
        assert (told["room"] is None) == (db.disk is None)
        assert "oddframe_database_forecast_bytes" in client.get("/metrics").text


def test_an_agent_that_waits_for_room_is_not_shown_as_stopped(disk):
    with opened(disk) as db:
        with db.write() as connection:
            watermarks.advance(connection, [Progress("feed")], time.time() - 3600)
        DiskWatch(db).step(Settings(), time.time() - 60)
        fill_from_outside(disk)
        DiskWatch(db).step(Settings(), time.time())
        with client_of(db) as client:
            status = client.get("/api/status").json()
    assert (status["disk"]["room"], status["firing"], status["agent_stopped"]) == (0, 1, False)
