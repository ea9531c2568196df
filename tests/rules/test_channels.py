"""Channels that a frame, a row or a saved state lacks, and each channel's own timer and words."""

import json
import struct
from dataclasses import replace
from math import isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddframe.config.rules import BayesFactor, Drift, Flat, Threshold, TopK
from oddframe.detectors.channels import CHANNELS, SIDES, Reading, pack, unpack
from oddframe.rules.window import Window
from tests.rules.timeline import BLACK, BLURRED, alerts, frames, observations, story, watch
from tests.support.data import ROOT

CLEAN = frames(100)
STORED = [name for name, channel in CHANNELS.items() if channel.slot is not None]
PAPER = BayesFactor(beyond_normal=False)


@given(st.dictionaries(st.sampled_from(STORED), st.floats(width=16, allow_nan=False, allow_infinity=False)))
def test_a_row_keeps_the_channels_that_it_has(channels):
    assert unpack(pack(channels, None)) == channels


def test_a_row_from_another_release_reads_as_far_as_it_goes():
    assert len({CHANNELS[name].slot for name in STORED}) == len(STORED)
    short = Reading(unpack(struct.pack("<2e", 9, -1)))
    assert short == {"range": 9, "brightness": -1} and isnan(short["noise"])
    assert list(unpack(struct.pack("<200e", *range(200)))) == STORED


@given(st.lists(st.booleans(), max_size=40), st.integers(1, 5), st.integers(0, 10), st.integers(0, 4))
def test_a_window_needs_its_frames_and_then_its_seconds(hits, needed, spare, seconds):
    window, last = Window(), needed + spare
    met = [sum(hits[max(0, end + 1 - last) : end + 1]) >= needed for end in range(len(hits))]
    for time, hit in enumerate(hits):
        expected = hit and time >= seconds and all(met[time - seconds : time + 1])
        assert window.step(hit, time, needed, last, seconds) == expected


@pytest.mark.parametrize("rule", [Drift(frames=30), Threshold(score="sharpness", below=-1, frames=30)])
def test_a_frame_without_a_channel_neither_advances_nor_resets_its_timer(rule):
    rules = [rule] if rule.kind == "drift" else [rule, Drift(enabled=False)]
    gaps = frames(4, without=STORED)
    (alert,) = alerts((gaps + frames(1, **BLURRED)) * 30, gaps * 100, rules=rules)
    assert (alert.reason, alert.fired_frame, alert.state) == ("blurred", 149, "firing")


def test_a_channel_that_is_never_measured_again_does_not_hold_an_alert_for_ever():
    rules = [Threshold(score="sharpness", below=-1), Drift(enabled=False)]
    (alert,) = alerts(frames(40, **BLURRED), frames(10_010, without=["sharpness"]), rules=rules)
    assert alert.state == "resolved"


def test_rules_judge_a_channel_that_needs_no_baseline_on_frames_without_a_score(monkeypatch):
    monkeypatch.setitem(CHANNELS, "noise", CHANNELS["noise"]._replace(needs_baseline=False))
    timeline = (
        frames(5, status="warming", channels={"noise": 9}),
        frames(30, status="warming", channels={"noise": 0}),
    )
    assert story(*timeline, rules=[Threshold(score="noise", above=5, frames=3)]) == [
        ("threshold", "noisy", 2, 24)
    ]


@pytest.mark.parametrize("flag", ["again", "collected"])
def test_frames_that_are_scored_late_are_ranked_and_their_scores_not_judged(flag):
    rules, odd = watch([TopK(every=60), Threshold(score="s", above=0)]), frames(60, s=2, surprise=3)
    assert not rules.observe(replace(each, **{flag: True}) for each in observations(odd))
    assert sum(episode.frames for episode in rules.episodes) == 60


def test_a_saved_state_that_lacks_a_channel_carries_on():
    stream, before = list(observations(frames(80, **BLURRED), "uploads")), watch()
    before.observe(stream[:20])
    state = json.loads(before.save())
    del state["checks"]["drift:drift"]["recent"]["noise"]
    resumed = watch(state=json.dumps(state).encode()).observe(stream[20:])
    assert resumed[0].fired_frame == watch().observe(stream)[0].fired_frame


def test_an_alert_that_was_firing_in_0_1_1_goes_on_as_the_same_alert():
    """The fixture is 0.1.1's state after the first 160 of these frames."""
    state = (ROOT / "tests" / "fixtures" / "rule-state-0.1.1.json").read_bytes()
    stream = list(observations(CLEAN + frames(160, **BLACK) + CLEAN))
    changes, (unbroken,) = (
        watch(state=state).observe(stream[160:]),
        alerts(CLEAN, frames(160, **BLACK), CLEAN),
    )
    assert {alert.id for alert in changes} == {json.loads(state)["incidents"][0]["alert"]["id"]}
    assert (changes[-1].reason, changes[-1].resolved_frame) == ("flat", unbroken.resolved_frame)


def test_a_second_fault_waits_out_the_duration_too():
    rules, first = [Drift(duration="10s")], frames(300, **BLURRED)
    assert len(alerts(first, frames(60, cause="darker"), first, rules=rules)) == 1
    _, second = alerts(first, frames(200, cause="darker"), rules=rules)
    assert second.reason == "darker" and 429 <= second.fired_frame <= 430


@pytest.mark.parametrize("sensitivity", [1, 2, 4])
@pytest.mark.parametrize("side", [side for side in SIDES if side[0] in (*STORED, "s", "detail_s")], ids=str)
def test_whatever_fires_drift_is_what_its_alert_speaks_of(side, sensitivity):
    name, sign = side
    value = {"s": -1, "detail_s": -1}.get(name, 0) + sign * 1.6 * SIDES[side].floor / sensitivity
    rules = [Drift(sensitivity=sensitivity), BayesFactor(enabled=False)]
    (alert,) = alerts(frames(80, surprise=0.3, **{name: value}), rules=rules, baseline="scans")
    assert alert.reason == SIDES[side].reason and "Surprise" not in alert.evidence


@pytest.mark.parametrize("baseline", ["camera", "uploads"])
def test_what_drift_ignores_does_not_fire_bayes_factor_either(baseline):
    dark, rules = {"brightness": -3, "s": 2, "cause": "darker"}, [Drift(ignore=["brightness"])]
    assert story(CLEAN, [dark], baseline=baseline)[0][:2] == ("bayes_factor", "darker")
    assert not alerts(CLEAN, [dark], rules=rules, baseline=baseline)
    assert story(CLEAN, [dark | {"noise": 9, "cause": "noisy"}], rules=rules, baseline=baseline)[0][:2] == (
        "bayes_factor",
        "noisy",
    )


def test_the_papers_rule_is_s_over_0_on_the_scene_alone():
    assert not alerts(CLEAN, frames(1, detail_s=3), rules=[PAPER], baseline="uploads")
    assert alerts(CLEAN, frames(1, s=0.5), rules=[PAPER], baseline="uploads")


@pytest.mark.parametrize("rule", [PAPER, Threshold(score="s", quantile=0.999)])
@pytest.mark.parametrize(
    ("fault", "reason"), [({"surprise": 4}, "unfamiliar content"), ({"noise": 4}, "noisy")]
)
def test_an_alert_that_normal_frames_keep_open_hides_no_drift(rule, fault, reason):
    chance = frames(1, s=0.5) + frames(99)
    timeline = chance * 3, [each | fault for each in chance]
    assert [row[:2] for row in story(*timeline, rules=[rule], baseline="uploads")][1:] == [("drift", reason)]


def test_an_alert_does_not_go_on_under_the_name_of_a_deleted_rule():
    before = watch()
    named = before.observe(observations(frames(60, **BLACK)))[-1]
    (alert,) = watch([Flat(enabled=False)], before.save()).tick(7)
    assert (named.rule, alert.id, alert.rule, alert.state) == ("flat", named.id, "drift", "firing")
    assert "flat" not in alert.also
