"""A false alert is marked fine: the same again is quiet, another fault is not, and undoing brings it back.

Each act has an agent of its own, so a mark must reach it through the database.
"""

import os
import time

import pytest

from oddframe.baselines import lifecycle
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.marking import mark_alert, mark_frames
from oddframe.baselines.stored import change
from oddframe.config.images import ImageSettings
from oddframe.demo.cameras import Camera
from oddframe.demo.uploads import upload
from oddframe.store import alerts, tables
from tests.support.agents import count, drain, live, pngs, query
from tests.support.baselines import part_images
from tests.support.processes import wait_until

ROAD = Camera("road")


class Stage:
    def __init__(self, db, folder, baseline=None):
        self.db, self.folder, self.baseline, self.sent = db, folder / "in", baseline, 0
        self.start = time.time() - 3600
        (self.folder / "source").mkdir(parents=True)

    def send(self, frames):
        for frame in frames:
            (path := self.folder / "source" / f"{self.sent:04}.jpg").write_bytes(frame)
            os.utime(path, (self.start + self.sent / 2,) * 2)
            self.sent += 1

    def play(self, frames, **tables):
        """The reason and the ending of each alert so far."""
        self.send(frames)
        # No baseline is learnt meanwhile, which would only take time.
        drain(self.db, self.folder, self.baseline, learn={"over": "1d"}, **tables)
        return [(each.alert.reason, each.ending) for each in self.alerts()]

    def film(self, *faults):
        return [ROAD.frame(self.sent + n, fault, 1 + (fault == "blur")) for n, fault in enumerate(faults)]

    def alerts(self):
        with self.db.read() as connection:
            return [each for each in reversed(alerts.listing(connection)) if each.alert.kind != "silent"]

    def forget(self):
        """The rules start afresh, as after the hundreds of clean frames that would end the open alert."""
        with self.db.write() as connection:
            connection.execute(tables.rule_states.delete())

    def mark(self, label):
        with self.db.write() as connection:
            return mark_alert(connection, self.alerts()[0].alert.id, label)


@pytest.mark.parametrize(("harmless", "reason"), [("covered", "partly covered"), ("black", "flat")])
def test_a_cameras_look(lite, tmp_path, harmless, reason):
    stage = Stage(lite, tmp_path)
    assert stage.play(stage.film(*[None] * 16, *[harmless] * 10)) == [(reason, None)]
    assert stage.mark("fine").caveat is None
    again = stage.film(*[harmless] * 14, *[None] * 6, *[harmless] * 14, *["blur"] * 10, *[None] * 14)
    assert stage.play(again) == [(reason, "accepted"), ("blurred", "repaired")]
    stage.mark(None)
    assert stage.play(stage.film(*[harmless] * 12))[2:] == [(reason, None)]


def test_a_freeze_is_excused_up_to_twice_as_long_as_the_one_that_was_marked(lite, tmp_path):
    stage = Stage(lite, tmp_path)
    assert stage.play(stage.film(*[None] * 40, *["frozen"] * 24, None)) == [("frozen", None)]
    stage.mark("fine")
    again = stage.film(*[None] * 4, *["frozen"] * 30, *[None] * 4, *["frozen"] * 60)
    assert stage.play(again) == [("frozen", "accepted"), ("frozen", None)]
    assert stage.alerts()[1].alert.fired_frame > stage.sent - 20


def test_a_running_agent_follows_the_mark_of_a_frame_that_left_no_look_of_its_own(db, tmp_path):
    stage = Stage(db, tmp_path)
    with live(db, stage.folder):
        stage.send(stage.film(*[None] * 16, *["covered"] * 12))
        wait_until(lambda: count(db) == stage.sent and stage.alerts())
        ((frame,),) = query(db, "SELECT max(id) FROM frames WHERE id NOT IN (SELECT frame_id FROM examples)")
        with db.write() as connection:
            assert mark_frames(connection, {frame: "fine"}).caveat is None
        time.sleep(1)
        stage.send(stage.film(*["covered"] * 16))
        wait_until(lambda: stage.alerts()[0].ending, 30)


def test_where_no_pixel_may_be_stored_no_look_is_and_marking_says_so(lite, tmp_path):
    stage = Stage(lite, tmp_path)
    stage.play(stage.film(*[None] * 16, *["covered"] * 10))
    stage.mark("fine")
    stage.play(stage.film(*[None] * 14, *["covered"] * 10), pictures={"keep": False})
    assert (count(lite, "examples"), count(lite, "marks WHERE example IS NOT NULL")) == (0, 0)
    assert "No look" in stage.mark("fine").caveat


def test_an_alert_can_be_accepted_before_the_first_baseline(lite, tmp_path):
    stage = Stage(lite, tmp_path)
    stage.play(stage.film(*[None] * 16, *["covered"] * 10))
    with lite.write() as connection:
        change(connection, 1, lifecycle.accept, besides=False, version=0)
    assert stage.play(stage.film(*["covered"] * 26)) == [("partly covered", "accepted")]


def test_a_new_class_of_uploads(lite, tmp_path, real_hub):
    def uploads(count, drift, every=2):
        return [upload(1000 + stage.sent + n, None if n % every else drift) for n in range(count)]

    baseline = fit_images([upload(n) for n in range(300)], ImageSettings(), time_budget=6, device="cpu")
    stage = Stage(lite, tmp_path, baseline)
    ((reason, _),) = stage.play(uploads(90, "mugs"))
    assert stage.mark("fine").caveat is None
    assert stage.play(uploads(100, "mugs")) == [(reason, "accepted")]
    assert len(stage.play(uploads(60, "sideways", 1))) == 2
    stage.mark(None)
    stage.forget()
    # Either the test of the population or that of odd frames may be the first to fire.
    assert stage.play(uploads(90, "mugs"))[2:] in ([("new content", None)], [("unfamiliar content", None)])


def test_a_harmless_variation_of_parts(lite, tmp_path, real_hub):
    def parts(count, *, flawed=False):
        images = part_images(count, seed=stage.sent + 1)
        images[::2] = part_images(count // 2, seed=stage.sent + 2, flawed=flawed)
        images[::2, 10:18, 40:48] = 0, 90, 255
        return pngs(images)

    baseline = fit_images(part_images(100, 0), ImageSettings(), time_budget=6, device="cpu", kind="parts")
    stage = Stage(lite, tmp_path, baseline)
    ((reason, _),) = stage.play(parts(24))
    assert stage.mark("fine").caveat is None
    assert stage.play(parts(30)) == [(reason, "accepted")]
    assert len(stage.play(parts(24, flawed=True))) == 2
    stage.mark(None)
    stage.forget()
    assert stage.play(parts(24))[2:] == [(reason, None)]
