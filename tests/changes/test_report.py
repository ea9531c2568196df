"""Comparisons from a database, from folders, and by the command."""

import time
from random import Random

import pytest

from oddframe.errors import InputError
from oddframe.reports.changes import stored
from oddframe.reports.changes.comparison import compare
from oddframe.store import alerts
from oddframe.store.database import Database
from tests.changes.made_up import limits, upload
from tests.changes.test_comparison import Parsed
from tests.rules.timeline import frames
from tests.support.agents import pngs, write_files
from tests.support.baselines import normal_images
from tests.support.command import oddframe

TURNED = frames(120, size=(400, 300))


@pytest.fixture
def lite(tmp_path):
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as database:
        yield database


def drifts(db):
    with db.read() as connection:
        found = [each.alert for each in alerts.listing(connection) if each.alert.kind == "drift"]
    return sorted(found, key=lambda alert: alert.fired_frame)


def keys(frames):
    return [frame.key for frame in frames]


@pytest.mark.parametrize("gap", [1.0, 0.0])
def test_after_runs_from_where_the_change_began_to_where_it_ended(db, gap):
    ids = upload(db, frames(200) + TURNED + frames(260), gap=gap)
    (alert,) = drifts(db)
    case = stored.around_alert(db, alert.id, limits)
    assert alert.resolved_at
    assert (keys(case.before.frames), keys(case.after.frames)) == (ids[:200], ids[200:320])
    assert (keys(case.before.pictured), keys(case.after.pictured)) == (ids[:200:5], ids[200:320:5])
    assert case.after.frames[case.fired_at].key == alert.fired_frame > ids[220]


def test_before_leaves_out_an_earlier_alert(lite):
    ids = upload(lite, frames(150) + TURNED + frames(400) + frames(100, size=(150, 200)))
    first, second = drifts(lite)
    case = stored.around_alert(lite, second.id, limits)
    assert not set(ids[first.fired_frame : 270]) & {*keys(case.before.frames), *keys(case.before.pictured)}
    assert compare(case).findings[0].startswith("100% of frames are under")


def test_a_source_that_never_matched_its_baseline_is_said_to_have_no_before(lite):
    upload(lite, TURNED)
    found = compare(stored.around_alert(lite, drifts(lite)[0].id, limits))
    assert not found.changed
    assert "has never been like its baseline" in found.notes[0]


def test_a_creeping_change_is_compared_with_the_earliest_frames(lite, monkeypatch):
    monkeypatch.setattr(stored, "_BEFORE_ALERT", 100)
    ids = upload(lite, frames(100) + [{"size": (round(300 + at / 12), 400)} for at in range(1600)])
    case = stored.around_alert(lite, drifts(lite)[0].id, limits)
    assert keys(case.before.frames) == ids[:100]
    assert compare(case).findings[0].startswith("100% of frames are wider")


@pytest.mark.parametrize("new", [False, True])
def test_a_fault_of_one_app_version_is_shown_without_the_others(lite, new):
    old, own = ({"meta": {"app": version}} for version in ("4.1", "4.2"))
    random = Random(0)
    plan = [own if random.random() < 0.12 and not new else old for _ in range(600)]
    plan += [own | {"brightness": -0.9} if random.random() < 0.12 else old for _ in range(500)]
    ids = upload(lite, plan, every=2)
    found = compare(stored.around_alert(lite, drifts(lite)[0].id, limits))
    after = found.case.after
    assert {frame.meta["app"] for frame in (*after.frames, *after.pictured)} == {"4.2"}
    assert "of frames with app = 4.2 have brightness under" in found.findings[0]
    assert abs(after.frames[0].key - ids[600]) < 50
    assert (found.shifts[0].name, found.shifts[0].gain > 0.6) == ("brightness", True)


def test_a_long_window_is_sampled_from_end_to_end(db, monkeypatch):
    monkeypatch.setattr(stored, "MOST_FRAMES", 300)
    ids, now = upload(db, frames(900), every=0), time.time()
    case = stored.of_windows(db, "form", (0, now), (now - 100, now), limits)
    assert 200 < len(case.before.frames) < 400
    assert keys(case.before.frames)[0] < ids[200] < ids[700] < keys(case.before.frames)[-1]
    assert case.notes == ["The frames before are a sample from all over their window."]
    with pytest.raises(InputError, match=r"no scored frame from 1970.*--before"):
        stored.of_windows(db, "form", (0, 10), (0, now), limits)


def test_the_command_reports_on_an_alert_and_on_two_windows(lite, tmp_path):
    upload(lite, frames(200) + TURNED, gap=60)
    for choice in (
        ["--alert", drifts(lite)[0].id[:8]],
        ["--source", "form", "--before", "..3h", "--after", "1h.."],
    ):
        said = oddframe("report", "--db", lite.url, *choice, cwd=tmp_path).stdout
        page = Parsed((tmp_path / "report.html").read_text("utf-8"))
        assert said == "100% of frames are wider than 1.04:1, against 0% before.\nWrote report.html.\n"
        assert said.split("\n")[0] in page.text
        assert sum(tag == "img" for tag, _ in page.tags) > 30
    refused = oddframe("report", "--db", lite.url, *choice, "--out", tmp_path / "oddframe.db", check=False)
    assert "would overwrite an input" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--before", "a"], "both --before and --after"),
        (["--before", "2d..1d", "--after", "1d.."], "give --source too"),
        (["--source", "form", "--before", "1d..2d", "--after", "1d.."], "ends before it begins"),
        (["--source", "form", "--before", "2d", "--after", "1d.."], "is not a window"),
    ],
)
def test_the_command_says_what_is_wrong_with_its_options(tmp_path, arguments, error):
    assert error in oddframe("report", *arguments, check=False, cwd=tmp_path).stderr


def test_two_folders_need_no_baseline_and_a_bad_file_is_only_left_out(tmp_path):
    images = normal_images(160)
    images[120::2] //= 3
    write_files(tmp_path / "old", pngs(images[:120]))
    write_files(tmp_path / "new", [*pngs(images[120:]), b"not an image"])
    (tmp_path / "quick.toml").write_text("[learn]\ntime_budget = 2\n")
    said = oddframe(
        "report", "--before", "old", "--after", "new", "--config", "quick.toml", cwd=tmp_path
    ).stdout
    assert "50% of frames have brightness under" in said
    assert "learnt from 80 other images of old" in said
    assert "Left out 1 of the 41 images of new, such as new/40.png" in said
    names = Parsed((tmp_path / "report.html").read_text("utf-8")).text
    assert ("new/38.png" in names, "new/39.png" in names) == (True, False)
