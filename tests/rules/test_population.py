"""Uploads as a crowd. Their features are made up, and are coded as a baseline would."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from oddframe.config.rules import Drift, with_defaults
from oddframe.detectors.features.crowd import Crowd
from oddframe.detectors.population import Population, Shape, decode, encode, weights_and_pulls
from oddframe.rules.backtest import backtest
from oddframe.rules.engine import Engine
from oddframe.rules.population import PopulationState, PopulationTest
from tests.rules.timeline import frames, observations, reference

DIMENSIONS = 200
NEW, TURNED = np.random.default_rng(1).normal(0, 0.7, (2, DIMENSIONS))
CLEAN, UPRIGHT = frames(200), (300, 400)


def features(count, seed):
    return np.random.default_rng(seed).normal(0, np.geomspace(2, 0.3, DIMENSIONS), (count, DIMENSIONS))


def sessions(count, seed, length):
    """What the pictures of one user have in common."""
    return features(count // length, 1000 + seed).repeat(length, axis=0)


def learnt(seed=99, moved=0):
    known = torch.tensor(features(600, seed) + moved)
    crowd, content = Crowd.fit(known, [known[:32] + torch.tensor(sign * TURNED) for sign in (-1, 1, -1)])
    return crowd, Population(
        sides=(250, 450), shares=Shape(0.02, 0.1, 0.9, 0, 0), rises=Shape(*[0.35] * 5), content=content
    )


CROWD, NORMAL = learnt()


def baseline(name):
    return reference("uploads").model_copy(update={"population": NORMAL, "kind": name})


def coded(*parts, kind="uploads", crowd=CROWD, seed=0):
    """A frame's `moved` is added to its features."""
    timeline = [{"size": UPRIGHT} | each for each in itertools.chain(*parts)]
    rows = features(len(timeline), seed) + [each.get("moved", 0 * NEW) for each in timeline]
    pairs = zip(observations(timeline, "uploads", seed=seed), crowd.codes(torch.tensor(rows)), strict=True)
    return [replace(seen, score=replace(seen.score, code=code, baseline=kind)) for seen, code in pairs]


def story(*parts, rules=(), **options):
    found = backtest(with_defaults(rules), baseline, "form", coded(*parts, **options))
    return [(alert.reason, alert.fired_frame, alert.state) for alert in found]


def some(count, share, **changes):
    return [changes if draw < share else {} for draw in np.random.default_rng(0).random(count)]


def test_codes_hold_whole_steps_within_their_range():
    (code,) = encode(np.array([[-9.0, -0.4, 2.6, 7, 30]]), 0.5, -0.25)
    assert decode(code).tolist() == [[-7, 0, 3, 7, 7, 0]]
    assert weights_and_pulls(code).tolist() == [[0.5], [-0.25]]


def test_without_drift_a_window_is_about_standard_normal_whatever_the_baseline(monkeypatch):
    monkeypatch.setattr("oddframe.rules.content._WINDOWS", {148: 4.75})
    sigmas = []
    for seed in range(8):
        (crowd, normal), test = learnt(100 + seed), PopulationTest(PopulationState())
        stream = coded(frames(1000), crowd=crowd, seed=seed)
        sigmas += [4.75 * test.step(seen.score, normal, ()).get("content", 0) for seen in stream][148:]
    assert abs(np.mean(sigmas)) < 0.4
    assert 0.7 < np.std(sigmas) < 1.15
    assert max(sigmas) < 4


@pytest.mark.parametrize("length", [3, 10])
def test_users_who_each_send_several_like_pictures_are_no_drift(length):
    for seed in range(3):
        crowd, normal = learnt(100 + seed, sessions(600, 100 + seed, length))
        test = PopulationTest(PopulationState())
        stream = coded([{"moved": row} for row in sessions(900, seed, length)], crowd=crowd, seed=seed)
        assert max(test.step(seen.score, normal, ()).get("content", 0) for seen in stream) < 0.9


def test_one_session_and_a_few_look_alikes_are_no_drift_but_a_steady_trickle_is():
    few = [{"moved": 1.5 * NEW} if place % 40 == 0 else {} for place in range(80)]
    assert not story(CLEAN, few[:40], frames(24, moved=1.5 * NEW), few[1:], CLEAN)
    assert story(CLEAN, some(143, 0.19, moved=1.5 * NEW))


def test_a_shift_too_slight_for_150_uploads_is_found_later():
    ((reason, fired, _),) = story(CLEAN, some(400, 0.04, moved=NEW))
    assert reason == "new content" and fired > 350


def test_a_shape_that_comes_in_runs_must_rise_further():
    def rise(run):
        wide = (np.random.default_rng(0).random(600 // run) < 0.2).repeat(run)
        shots = [SimpleNamespace(width=300 + 200 * each, height=400, digest=n) for n, each in enumerate(wide)]
        return Population.of(shots, None).rises.landscape

    assert rise(1) == 0.35
    assert rise(6) > 0.45


@pytest.mark.parametrize(
    ("drift", "reason"),
    [
        (some(300, 0.2, moved=NEW), "new content"),
        (frames(300, moved=TURNED), "orientation changed"),
        (frames(300, size=UPRIGHT[::-1]), "orientation changed"),
        (frames(300, size=(150, 200)), "size changed"),
        (some(300, 0.5, digest=5), "duplicates"),
        (some(300, 0.5, digest=5, brightness=-3), "duplicates"),
        ([{"digest": number % 20} for number in range(300)], "duplicates"),
        (frames(300, moved=NEW, brightness=-0.45), "darker"),
    ],
)
def test_a_drift_is_one_alert_with_its_reason_that_ends_with_it(drift, reason):
    ((found, fired, state),) = story(CLEAN, drift, frames(700))
    assert (found, state) == (reason, "resolved")
    assert 200 < fired < 350


@pytest.mark.parametrize(
    "harmless",
    [frames(24, moved=2 * NEW, size=UPRIGHT[::-1]), some(600, 0.1, digest=5)],
    ids=["one user's burst", "a few repeats"],
)
def test_what_is_no_drift(harmless):
    assert not story(CLEAN, harmless, CLEAN)


@pytest.mark.parametrize(
    ("ignore", "changes"), [("size", {"size": (150, 200)}), ("brightness", {"brightness": -2})]
)
def test_features_may_move_with_what_is_ignored(ignore, changes):
    assert not story(CLEAN, frames(200, moved=NEW, **changes), rules=[Drift(ignore=[ignore])])


def test_saving_and_resuming_changes_nothing():
    stream, engine = coded(CLEAN, some(200, 0.3, moved=NEW)), Engine(with_defaults(()), baseline)
    state, changes = None, []
    for start in range(0, len(stream), 37):
        rules = engine.resume("form", state)
        changes += rules.observe(stream[start : start + 37])
        state = rules.save()
    assert changes and changes == engine.resume("form", None).observe(stream)


def test_a_rising_share_of_odd_parts_alerts_and_the_usual_few_do_not():
    assert not story(some(3000, 0.01, surprise=4), kind="parts")
    ((reason, fired, _),) = story(CLEAN, some(400, 0.1, surprise=4), kind="parts")
    assert reason == "odd parts" and fired < 450
