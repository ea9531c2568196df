"""A camera's memory in the running agent: real days, restarts, refits and what people do to it."""

import calendar
import os
import shutil
import time

import pytest

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change
from oddframe.config.images import ImageSettings
from oddframe.demo import faults
from oddframe.demo.cameras import Camera
from oddframe.imaging.decode import decode
from oddframe.store import alerts, baselines, looks, sources
from oddframe.store.database import Database
from tests.support.agents import count, drain, query
from tests.support.command import rows

ROAD = Camera("road")
START = int(time.time()) - 3600


def film(folder, kinds, first=0, gap=0.5):
    (folder / "road").mkdir(parents=True, exist_ok=True)
    for number, fault in enumerate(kinds, first):
        (path := folder / "road" / f"{number:04}.jpg").write_bytes(
            ROAD.frame(5 * number, fault, 1 + (fault == "blur"))
        )
        os.utime(path, (START + number * gap,) * 2)
    return first + len(kinds)


def story(db):
    with db.read() as connection:
        found = [each.alert for each in reversed(alerts.listing(connection)) if each.alert.kind != "silent"]
    return [(alert.reason, alert.state) for alert in found]


def remembered(db):
    with db.read() as connection:
        return looks.listing(connection, sources.named(connection, "road").id)


def step(db, *arguments, **named):
    with db.write() as connection:
        change(connection, sources.named(connection, "road").id, *arguments, **named)


@pytest.fixture
def lite(tmp_path):
    with Database(f"sqlite:///{tmp_path}/cameras.db", create=True) as db:
        yield db


def test_a_fault_is_found_before_any_baseline_and_outlasts_restarts(db, tmp_path):
    folder, at = tmp_path / "in", 0
    for kinds, expected in (([None] * 14, []), (["blur"] * 3, []), (["blur"] * 9, [("blurred", "firing")])):
        at = film(folder, kinds, at)
        drain(db, folder)
        assert story(db) == expected
    before = remembered(db)
    at = film(folder, ["blur"] * 10, at)
    drain(db, folder)
    assert (story(db), remembered(db), count(db, "frame_scores")) == ([("blurred", "firing")], before, 0)
    film(folder, [None] * 15, at)
    drain(db, folder)
    assert story(db) == [("blurred", "resolved")]


def test_accepting_begins_a_memory_and_calling_it_off_returns_to_the_old_one(lite, tmp_path):
    folder, learn = tmp_path / "in", {"time_budget": 3}
    at = film(folder, [None] * 70 + ["covered"] * 10)
    drain(lite, folder, learn=learn)
    old = remembered(lite)
    for action, expected in (
        ((lifecycle.accept, {"besides": False}), [("partly covered", "resolved")]),
        ((lifecycle.call_off, {}), [("partly covered", "resolved"), ("partly covered", "firing")]),
    ):
        step(lite, action[0], **action[1])
        at = film(folder, ["covered"] * 20, at)
        drain(lite, folder, learn=learn)
        assert story(lite) == expected
    assert remembered(lite) == old

    step(lite, lifecycle.accept, besides=True)
    film(folder, ["covered"] * 25 + [None] * 15 + ["covered"] * 25, at)
    drain(lite, folder, learn=learn)
    assert [state for _, state in story(lite)] == ["resolved"] * 2
    assert len(remembered(lite)) > len(old)


def test_a_look_can_be_removed_and_none_is_stored_where_no_pixel_may_be(db, tmp_path):
    at = film(tmp_path / "in", [None] * 14)
    drain(db, tmp_path / "in")
    gone, *others = remembered(db)
    with db.write() as connection:
        looks.remove(connection, gone.id)
    at = film(tmp_path / "in", [None], at)
    drain(db, tmp_path / "in")
    assert gone not in remembered(db) and set(others) <= set(remembered(db))

    film(tmp_path / "in", [None] * 14 + ["blur"] * 8, at)
    drain(db, tmp_path / "in", pictures={"keep": False})
    assert story(db) == [("blurred", "firing")]
    assert (remembered(db), query(db, "SELECT length(state) FROM monitors")) == ([], [(0,)])


def test_a_black_start_is_an_alert_and_no_baseline(lite, tmp_path):
    at = film(tmp_path / "in", ["black"] * 120)
    drain(lite, tmp_path / "in", learn={"frames": 100})
    assert (story(lite), count(lite, "baselines"), count(lite, "samples")) == ([("flat", "firing")], 0, 12)
    film(tmp_path / "in", [None] * 30 + ["black"] * 10, at)
    drain(lite, tmp_path / "in", learn={"frames": 100})
    assert story(lite) == [("flat", "resolved"), ("flat", "firing")]


def test_an_alert_from_before_there_was_a_memory_is_not_ended_by_learning_its_fault(lite, tmp_path):
    at = film(tmp_path / "in", [None] * 70 + ["blur"] * 10)
    drain(lite, tmp_path / "in", learn={"time_budget": 3})
    with lite.write() as connection:
        looks.forget(connection, sources.named(connection, "road").id, keep=[])
    for kinds, state in ((["blur"] * 40, "firing"), ([None] * 30, "resolved")):
        at = film(tmp_path / "in", kinds, at)
        drain(lite, tmp_path / "in")
        assert story(lite) == [("blurred", state)]


@pytest.mark.parametrize("camera", ["grow_dpeter", "ranhados"])
def test_real_days_are_quiet_a_fault_is_found_and_the_model_is_refitted(data, camera, lite, tmp_path):
    folder = tmp_path / "in" / camera
    shutil.copytree(data / "days" / camera, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    files = sorted(folder.iterdir())
    first = max(place for place, file in enumerate(files[:-20]) if file.stem[9:11] == "11")
    for place, file in enumerate(files):
        if first <= place < first + 6:
            file.write_bytes(faults.jpeg(faults.blur(decode(file, ImageSettings()), 2)))
        os.utime(file, (calendar.timegm(time.strptime(file.stem, "%Y%m%dT%H%M%S")),) * 2)
    drain(lite, tmp_path / "in", learn={"time_budget": 4})

    assert story(lite) == [("blurred", "resolved")]
    assert count(lite, "frame_scores") == len(files)
    oddest = rows("top", "--db", lite.url, "-k", 1)[0]["id"]
    assert oddest in map(str, files[first : first + 6])
    with lite.read() as connection:
        assert [each.origin for each in baselines.listing(connection)] == ["refitted", "learnt"]
    if camera == "grow_dpeter":
        (replayed,) = (row for row in rows("backtest", folder, "--file-times") if row["kind"] != "silent")
        assert (replayed["reason"], replayed["fired_frame"]) == ("blurred", first + 3)
