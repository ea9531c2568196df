"""`drift`, `flat` and `frozen` on what a camera's monitor says."""

import pytest

from oddframe.config.rules import Drift
from oddframe.detectors.camera.causes import FIXED, VARYING
from tests.rules.timeline import BLACK, BLURRED, FROZEN, GARBLED, alerts, frames, story

CLEAN = frames(100)
COVER = {"cause": "covered", "cover_x": 0.25, "cover_y": 0.75}
HOURLY = 1 / 3600


def test_a_clean_stream_is_quiet_whatever_the_light_does_to_its_scores():
    assert not alerts(frames(2000), frames(2000, brightness=-3, sharpness=-2, s=2, surprise=9, light=VARYING))


@pytest.mark.parametrize(("fps", "needed"), [(25, 75), (10, 30), (1, 4), (HOURLY, 4), (1000, 30)])
def test_a_fault_must_last_three_seconds_and_four_frames(fps, needed):
    assert not alerts(CLEAN, frames(needed - 2, **BLURRED), CLEAN, fps=fps)
    (alert,) = alerts(CLEAN, frames(needed + 5, **BLURRED), frames(200), fps=fps)
    assert (alert.reason, alert.state) == ("blurred", "resolved")
    assert abs(alert.fired_frame - 99 - needed) <= 1


@pytest.mark.parametrize(("fault", "kind"), [(BLACK | {"s": -1}, "flat"), (FROZEN, "frozen")])
def test_flat_and_frozen_serve_a_slow_camera(fault, kind):
    assert story(CLEAN, frames(6, **fault), frames(8), fps=HOURLY)[0][:3] == (kind, kind, 103)
    assert alerts(CLEAN, frames(6, **fault), frames(8), fps=HOURLY)[0].state == "resolved"


def test_a_camera_is_judged_before_it_has_a_baseline():
    warming = {"status": "warming", "cause": "healthy"}
    assert story(frames(20, **warming), frames(40, **warming | BLURRED)) == [("drift", "blurred", 49, None)]


def test_frames_that_cannot_tell_keep_an_alert_open():
    night = frames(500, monitored=False)
    assert story(CLEAN, frames(60, **BLURRED), night, frames(60, **BLURRED)) == [
        ("drift", "blurred", 129, None)
    ]


def test_frames_and_a_duration_can_be_asked_for():
    assert alerts(frames(20, **BLURRED), rules=[Drift(frames=10)], fps=HOURLY)[0].fired_frame == 9
    rules = [Drift(duration="10s")]
    assert not alerts(frames(90, **BLURRED), CLEAN, rules=rules)
    assert 129 <= alerts(frames(200, **BLURRED), rules=rules)[0].fired_frame <= 130


def test_sensitivity_scales_how_faulty_a_frame_must_look():
    assert not alerts(frames(60, **BLURRED, fault=0.8))
    assert alerts(frames(60, **BLURRED, fault=0.8), rules=[Drift(sensitivity=2)])
    assert not alerts(frames(60, **BLURRED, fault=1.5), rules=[Drift(sensitivity=0.5)])


def test_what_is_ignored_may_change_and_the_rest_may_not():
    timeline = frames(100, cause="moved"), frames(60, **BLURRED)
    assert story(*timeline, rules=[Drift(ignore=["position"])]) == [("drift", "blurred", 129, None)]


def test_a_cover_is_placed_and_a_doubtful_one_must_last_longer():
    (alert,) = alerts(CLEAN, frames(60, **COVER))
    assert alert.reason == "partly covered"
    assert "25%" in alert.evidence and "bottom left" in alert.evidence
    assert not alerts(CLEAN, frames(150, **COVER, fault=1.3), CLEAN)
    assert alerts(CLEAN, frames(250, **COVER, fault=1.3))


def test_the_model_settles_a_doubt_about_unfamiliar_content():
    doubt = {"cause": "unfamiliar", "fault": 1.2}
    assert not alerts(CLEAN, frames(60, **doubt), CLEAN)
    assert story(CLEAN, frames(60, **doubt, surprise=7))[0][:3] == ("drift", "unfamiliar content", 129)


def test_under_fixed_light_lasting_surprise_alerts_by_itself():
    assert not alerts(CLEAN, frames(100, surprise=7, light=FIXED), CLEAN)
    (alert,) = alerts(CLEAN, frames(400, surprise=7, light=FIXED))
    assert alert.reason == "unfamiliar content" and "Surprise" in alert.evidence


@pytest.mark.parametrize("fault", [BLURRED, BLACK, FROZEN])
def test_a_fault_that_flaps_is_one_incident(fault):
    (alert,) = alerts(CLEAN, (frames(40, **fault) + frames(40)) * 40, frames(600))
    assert alert.state == "resolved"


def test_a_fault_that_flaps_slowly_is_learnt_to_be_one():
    assert len(alerts(CLEAN, (frames(100, **BLURRED) + frames(200)) * 10)) == 2


def test_a_fault_that_looks_like_another_by_night_stays_one_alert():
    assert len(alerts(CLEAN, frames(100, **BLURRED), frames(100, **COVER), fps=1 / 600)) == 1


def test_every_tenth_frame_corrupted():
    (alert,) = alerts(CLEAN, (frames(9) + frames(1, cause="corrupted")) * 40, frames(300))
    assert (alert.reason, alert.state) == ("corrupted", "resolved")
    assert alert.fired_frame < 200


def test_lorries_that_keep_passing_are_no_sporadic_fault():
    assert not alerts((frames(60) + frames(15, **COVER)) * 30)


def test_one_wrecked_frame_alerts_only_where_the_light_is_steady():
    assert alerts(CLEAN, frames(1, **GARBLED))
    assert not alerts(CLEAN, frames(10, **BLACK, light=VARYING), CLEAN)
