import numpy as np
import pytest

from oddframe.config.rules import Drift
from tests.rules.timeline import BLURRED, alerts, frames, story

CLEAN = frames(100)
COVER = {"covered": 0.25, "blocked": 0.25, "cover_x": 0.25, "cover_y": 0.75}


@pytest.mark.parametrize("baseline", ["camera", "uploads"])
def test_a_clean_stream_is_quiet(baseline):
    assert not alerts(frames(5000), baseline=baseline)


def test_a_change_needs_a_size_and_a_duration():
    assert not alerts(CLEAN, frames(1000, sharpness=-0.25))
    assert not alerts(CLEAN, frames(25, **BLURRED), CLEAN)
    assert story(CLEAN, frames(60, **BLURRED), CLEAN) == [("drift", "blurred", 129, 184)]


def test_sensitivity_scales_the_size_that_it_takes():
    assert alerts(frames(60, sharpness=-0.3), rules=[Drift(sensitivity=2)])
    assert not alerts(frames(60, sharpness=-0.7), rules=[Drift(sensitivity=0.5)])


def test_what_is_ignored_may_change_and_the_rest_may_not():
    timeline = frames(100, brightness=-1), frames(60, brightness=-1, **BLURRED)
    assert story(*timeline, rules=[Drift(ignore=["brightness"])]) == [("drift", "blurred", 129, None)]


def test_a_duration_can_be_asked_for_as_well():
    rules = [Drift(duration="10s")]
    assert not alerts(frames(90, **BLURRED), CLEAN, rules=rules)
    assert 129 <= alerts(frames(200, **BLURRED), rules=rules)[0].fired_frame <= 130


def test_a_creeping_fault_that_passes_one_limit_after_another_is_one_incident():
    creep = [
        {"sharpness": -2 * gone, "contrast": -gone, "detail_s": -1 + 2.5 * gone}
        for gone in np.linspace(0, 1, 600)
    ]
    (alert,) = alerts(CLEAN, creep, CLEAN)
    assert (alert.reason, alert.state) == ("blurred", "resolved")


def test_a_change_that_hovers_at_the_limit_does_not_flap():
    assert len(alerts((frames(50, sharpness=-0.46) + frames(50, sharpness=-0.34)) * 8)) == 1


def test_a_camera_with_every_fifth_frame_odd():
    (alert,) = alerts(CLEAN, (frames(4) + frames(1, noise=5)) * 40, frames(300))
    assert (alert.reason, alert.state) == ("noisy", "resolved")
    assert alert.fired_frame < 160


def test_a_few_short_events_are_not_sporadic_frames():
    assert not alerts((frames(80) + frames(15, brightness=1)) * 30)


def test_uploads_of_which_a_fifth_are_odd():
    mixed = [{"surprise": 4} if draw < 0.2 else {} for draw in np.random.default_rng(0).random(400)]
    (alert,) = alerts(CLEAN, mixed, frames(800), baseline="uploads")
    assert (alert.kind, alert.reason, alert.state) == ("drift", "unfamiliar content", "resolved")
    assert alert.fired_frame < 250


def test_one_users_burst_of_odd_uploads_is_not_a_drift():
    assert not alerts(CLEAN, frames(15, surprise=4), CLEAN, baseline="uploads")


def test_uploads_that_all_change_by_less_than_they_vary():
    assert story(CLEAN, frames(400, brightness=-0.5), baseline="uploads")[0][:2] == ("drift", "darker")


def test_a_cover_keeps_still_and_a_lorry_or_a_crowd_does_not():
    (alert,) = alerts(CLEAN, frames(60, **COVER))
    assert alert.reason == "partly covered"
    assert "25%" in alert.evidence and "bottom left" in alert.evidence
    assert not alerts(CLEAN, [COVER | {"cover_x": x} for x in np.linspace(0.1, 0.9, 80)])
    prints = np.random.default_rng(0).normal(0, 0.6, 500)
    assert not alerts(CLEAN, [COVER | {"covered": 0, "cover_print": each} for each in prints])


def test_a_resolution_change_is_named():
    (alert,) = alerts(CLEAN, frames(60, size=(640, 480), **BLURRED))
    assert alert.reason == "resolution changed"
    assert "640×480" in alert.evidence and "320×240" in alert.evidence


def test_frames_may_alternate_between_a_sources_normals():
    assert not alerts((frames(7) + frames(7, baseline="blank", range=2)) * 30)


def test_accepting_the_present_look_resolves_the_alert():
    (alert,) = alerts(CLEAN, frames(60, range=2, brightness=-3), frames(100, baseline="blank", range=2))
    assert 160 < alert.resolved_frame < 200
