from dataclasses import replace

import numpy as np
import pytest

from oddframe.config.rules import Silent
from tests.rules.timeline import BLURRED, alerts, frames, observations, watch

HOUR = 3600


def after(timeline, rules=(), **options):
    """A watch that has seen the timeline, and the time of its last frame."""
    seen, stream = watch(rules), list(observations(timeline, **options))
    seen.observe(stream)
    return seen, stream[-1].arrived_at


def again(timeline):
    return [replace(each, again=True) for each in observations(timeline)]


def office_days(count):
    """Uploads at random for nine hours a day, on five days of seven."""
    rng = np.random.default_rng(0)
    days = [day for day in range(count) if day % 7 < 5]
    times = np.concatenate([24 * HOUR * day + np.sort(rng.uniform(0, 9 * HOUR, 200)) for day in days])
    return [{"pause": pause} for pause in np.diff(times).tolist()]


@pytest.mark.parametrize(("fps", "patience"), [(10, 30), (1 / 60, 300)])
def test_the_wait_scales_with_the_cadence(fps, patience):
    seen, last = after(frames(200), fps=fps)
    assert not seen.tick(last + patience - 1)
    (alert,) = seen.tick(last + patience + 1)
    assert (alert.kind, alert.started_at) == ("silent", pytest.approx(last + patience))
    assert not seen.tick(last + 10 * patience)


def test_a_silence_in_a_backlog_is_found_and_the_next_frame_ends_it():
    (alert,) = alerts(frames(200), frames(1, pause=600), frames(50))
    assert (alert.kind, alert.resolved_frame) == ("silent", 200)


def test_one_outage_does_not_hide_the_next():
    assert len(alerts(frames(200), frames(1, pause=HOUR), frames(4000), frames(1, pause=60))) == 2


def test_an_agent_that_was_down_is_not_a_silent_camera():
    stream = list(observations(frames(400)))
    assert not watch().observe(stream[:200] + [replace(each, arrived_at=HOUR) for each in stream[200:]])


@pytest.mark.parametrize("timeline", [frames(1), frames(5, pause=5), frames(1000, pause=0.001)])
def test_a_key_used_once_or_for_one_burst_is_never_silent(timeline):
    seen, last = after(timeline)
    assert not seen.tick(last + 1000 * HOUR)


def test_irregular_uploads_do_not_page_at_night_or_at_the_weekend_but_do_in_the_end():
    assert not alerts(office_days(21), baseline="uploads")
    seen, last = after(office_days(21), baseline="uploads")
    assert seen.tick(last + 21 * 24 * HOUR)


def test_a_fixed_wait_needs_no_cadence():
    seen, last = after(frames(3), [Silent(after="5s")])
    assert not seen.tick(last + 4)
    assert seen.tick(last + 6)


def test_backdated_frames_are_signs_of_life():
    seen, stream = watch(), list(observations(frames(400)))
    seen.observe(stream[:200])
    assert [alert.state for alert in seen.tick(HOUR) + seen.observe(stream[200:])] == ["firing", "resolved"]
    assert not seen.tick(HOUR + 1)


def test_silence_resolves_no_other_alert():
    seen, last = after(frames(200, **BLURRED))
    assert [(alert.kind, alert.state) for alert in seen.tick(last + HOUR)] == [("silent", "firing")]


def test_warming_frames_are_signs_of_life_even_when_they_come_again_scored():
    seen, last = after(frames(300, status="warming"))
    assert not seen.observe(again(frames(299)))
    assert seen.tick(last + 31)


def test_warming_frames_that_come_again_scored_do_not_end_a_silence():
    seen, last = after(frames(300, status="warming"))
    assert seen.tick(last + 31)
    resumed = watch(state=seen.save())
    assert not resumed.observe(again(frames(300))) + resumed.tick(last + HOUR)


@pytest.mark.parametrize(("before", "later"), [(-600, 0), (0, 50)])
def test_a_clock_that_jumps_ahead_while_frames_keep_coming_is_no_silence(before, later):
    stream = [
        replace(each, event_time=each.event_time + (before if each.frame_id < 200 else later))
        for each in observations(frames(400))
    ]
    assert not watch().observe(stream)


def test_each_silence_of_a_camera_whose_clock_went_back_is_an_alert_of_its_own():
    seen, stream = watch(), list(observations(frames(200) + frames(3, pause=100)))
    changes = seen.observe(stream[:200])
    for each in stream[200:]:
        changes += seen.tick(each.arrived_at) + seen.observe([replace(each, event_time=0)])
    assert [alert.state for alert in changes] == ["firing", "resolved"] * 3
    assert len({alert.id for alert in changes}) == 3
