"""On uploads. test_camera.py has the same rule on cameras."""

import numpy as np

from oddframe.config.rules import Drift
from tests.rules.timeline import alerts, frames, story

CLEAN = frames(100)


def test_a_clean_stream_is_quiet():
    assert not alerts(frames(5000), baseline="uploads")


def test_uploads_of_which_a_fifth_are_odd():
    mixed = [{"surprise": 4} if draw < 0.2 else {} for draw in np.random.default_rng(0).random(400)]
    (alert,) = alerts(CLEAN, mixed, frames(800), baseline="uploads")
    assert (alert.kind, alert.reason, alert.state) == ("drift", "unfamiliar content", "resolved")
    assert alert.fired_frame < 250


def test_one_users_burst_of_odd_uploads_is_not_a_drift():
    assert not alerts(CLEAN, frames(15, surprise=4), CLEAN, baseline="uploads")


def test_uploads_that_all_change_by_less_than_they_vary():
    assert story(CLEAN, frames(400, brightness=-0.5), baseline="uploads")[0][:2] == ("drift", "darker")


def test_what_is_ignored_may_change_and_the_rest_may_not():
    timeline = frames(200, brightness=-2), frames(200, brightness=-2, sharpness=-2)
    (found,) = story(*timeline, rules=[Drift(ignore=["brightness"])], baseline="uploads")
    assert found[:2] == ("drift", "blurred") and found[2] > 200
