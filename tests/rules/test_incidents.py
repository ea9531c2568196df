import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddframe.config.rules import BayesFactor, Drift, Flat, Threshold
from tests.rules.timeline import (
    BLACK,
    BLURRED,
    FROZEN,
    GARBLED,
    REJECTED,
    alerts,
    frames,
    observations,
    story,
    watch,
)

CLEAN = frames(100)


def test_a_black_picture_is_one_alert_named_flat_from_its_first_frame():
    changes = watch().observe(observations(CLEAN + frames(60, **BLACK) + CLEAN))
    assert {(alert.id, alert.reason) for alert in changes} == {(changes[0].id, "flat")}
    assert (changes[0].kind, changes[0].fired_frame) == ("bayes_factor", 100)
    assert (changes[-1].kind, sorted(changes[-1].also)) == ("flat", ["bayes_factor", "drift"])
    assert [alert.state for alert in changes].count("resolved") == 1


def test_a_camera_that_drifts_and_later_freezes_has_two_alerts():
    timeline = CLEAN, frames(200, **BLURRED), frames(60, **BLURRED, **FROZEN), frames(100, **BLURRED), CLEAN
    assert story(*timeline) == [("drift", "blurred", 129, 509), ("frozen", "frozen", 324, 409)]


def test_a_second_fault_is_not_swallowed_by_the_first():
    first, second = alerts(CLEAN, frames(200, **BLURRED), frames(60, cause="darker"), frames(100, **BLURRED))
    assert (first.reason, first.state) == ("blurred", "firing")
    assert (second.reason, second.state) == ("darker", "resolved")


@pytest.mark.parametrize("s", [-1, 1])
def test_a_fault_is_not_swallowed_by_the_quiet_spell_after_a_glitch(s):
    first, second = alerts(CLEAN, frames(1, **GARBLED), CLEAN, frames(60, **BLURRED, s=s))
    assert (first.reason, second.reason) == ("unfamiliar content", "blurred")


def test_high_scores_that_lead_up_to_a_fault_are_that_fault():
    (alert,) = alerts(CLEAN, (frames(1, **GARBLED) + frames(39)) * 3, frames(60, **BLURRED, s=1))
    assert (alert.kind, alert.reason, alert.fired_frame) == ("drift", "blurred", 100)


def test_a_fault_whose_frames_are_only_sometimes_past_s_resolves_as_quickly_as_any():
    fault = (frames(19, **BLURRED) + frames(1, **BLURRED, detail_s=1)) * 5
    (alert,) = alerts(CLEAN, fault, CLEAN)
    assert alert.resolved_frame == alerts(CLEAN, frames(100, **BLURRED), CLEAN)[0].resolved_frame


def test_rejects_are_their_own_incident():
    mixed = (frames(1, **BLURRED) + frames(1, **REJECTED)) * 60
    assert sorted(alert.kind for alert in alerts(CLEAN, mixed)) == ["drift", "rejects"]


def test_the_same_frames_give_the_same_id_and_others_do_not():
    twice = CLEAN, frames(60, **BLURRED), CLEAN, frames(60, **BLURRED)
    ids = [alert.id for alert in alerts(*twice)]
    assert ids == [alert.id for alert in alerts(*twice)]
    assert len(set(ids)) == 2


def test_an_open_alert_survives_changed_rules_and_resolves_when_its_rule_goes():
    stream = list(observations(frames(100, **BLURRED)))
    before = watch()
    fired = before.observe(stream[:50])[0]
    changed = watch([Drift(sensitivity=1.5), Threshold(above=50), Flat(enabled=False)], before.save())
    assert all(alert.id == fired.id and alert.state == "firing" for alert in changed.observe(stream[50:]))
    for rules in ([Drift(enabled=False)], [Drift(sources=["dock"])], [BayesFactor(name="drift")]):
        (ended,) = watch(rules, changed.save()).tick(11)
        assert (ended.id, ended.state) == (fired.id, "resolved")


def test_state_stays_small():
    busy = watch()
    busy.observe(observations(frames(200, **BLURRED) + frames(3000, **BLACK) + frames(50, **REJECTED)))
    assert len(busy.save()) < 9000


_EVENTS = [
    {},
    {},
    BLURRED,
    BLACK,
    FROZEN,
    REJECTED,
    GARBLED,
    {"status": "skipped"},
    {"noise": 4, "cause": "noisy"},
    {"cause": "covered", "fault": 1.2},
    {"pause": 90},
]
_TIMELINES = st.lists(st.tuples(st.sampled_from(_EVENTS), st.integers(1, 120)), min_size=2, max_size=8)


@settings(max_examples=60)
@given(_TIMELINES, st.lists(st.integers(0, 600), max_size=20), st.sampled_from(["camera", "uploads"]))
def test_batching_ticks_and_restarts_change_nothing(parts, cuts, baseline):
    rules = [Threshold(above=1.5, frames=3, of_last=20, duration=0.5)]
    stream = list(observations([event for event, count in parts for _ in range(count)], baseline))
    pieces, state, cuts = [], None, sorted(cuts)
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        resumed = watch(rules, state)
        if batch := stream[start:end]:
            pieces += resumed.tick(batch[0].arrived_at) + resumed.observe(batch)
        state = resumed.save()
    assert pieces == watch(rules).observe(stream)
