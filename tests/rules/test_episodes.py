import itertools
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddframe.rules.episodes import Episode, follow
from tests.rules.timeline import frames, observations, reference

CALM, ODD = {"surprise": 0.5}, {"surprise": 6.0}
BLUR, DARK = ODD | {"channels": {"fault": 1.5, "cause": 1}}, ODD | {"channels": {"fault": 3, "cause": 2}}


def cut(plan, fps=10):
    """The episodes, each saved and loaded between frames as the agent does."""
    found, episode = {}, None
    for seen in observations(plan, fps=fps):
        score = replace(seen.score, channels=seen.channels)
        episode = follow(episode and Episode(**asdict(episode)), seen.event_time, score, reference("camera"))
        found[episode.started_at] = episode
    return list(found.values())


def odd_sizes(plan, fps=10):
    return [episode.frames for episode in cut(plan, fps) if episode.odd]


@pytest.mark.parametrize("fps", [25, 1 / 600, 1 / 3700])
def test_blur_and_then_darkness_are_two_episodes_at_any_pace(fps):
    assert odd_sizes([CALM] * 9 + [BLUR] * 30 + [DARK] * 10, fps) == [30, 10]


def test_a_cause_that_wavers_cuts_only_once_and_not_at_the_onset():
    assert odd_sizes([ODD, DARK] + [BLUR] * 30) == [32]
    assert odd_sizes(([BLUR] * 10 + [DARK] * 10) * 5) == [10, 90]


def test_a_fault_that_does_not_surprise_the_model_is_an_odd_episode():
    assert odd_sizes([CALM] * 9 + [BLUR | CALM] * 300) == [300]


@pytest.mark.parametrize(("fps", "calm"), [(10, 20), (1 / 600, 4), (1 / 3600, 4)])
def test_calm_frames_end_a_run_sooner_on_a_slow_camera(fps, calm):
    assert odd_sizes([ODD] * 5 + [CALM] * (calm - 1) + [ODD] * 5, fps) == [9 + calm]
    assert odd_sizes([ODD] * 5 + [CALM] * calm + [ODD] * 5, fps) == [5 + calm, 5]


def test_a_night_without_frames_does_not_cut_a_run():
    assert odd_sizes([ODD] * 5 + frames(1, pause=14 * 3600, **ODD), 1 / 600) == [6]


@given(st.lists(st.tuples(st.sampled_from([CALM, ODD, BLUR, DARK]), st.sampled_from([0, 0.1, 100, 10**5]))))
def test_episodes_hold_each_frame_once_and_never_overlap(steps):
    episodes = cut([kind | {"pause": pause} for kind, pause in steps])
    assert sum(each.frames for each in episodes) == len(steps)
    assert all(a.ended_at < b.started_at for a, b in itertools.pairwise(episodes))
