"""Faults that are confined to one value of a stored field, and what alerts say of fields."""

import itertools
import random
from dataclasses import replace

import pytest

from oddframe.config.rules import Drift, Threshold, with_defaults
from oddframe.detectors.population import Population, Shape
from oddframe.rules import saved
from oddframe.rules.backtest import backtest
from oddframe.rules.engine import HISTORY, Engine, SourceRules
from oddframe.rules.metadata import MOST_FIELDS
from oddframe.rules.splits import MOST_VALUES
from tests.rules.timeline import BLURRED, REJECTED, observations, reference

BLUE = {"warmth": -0.17}
"""Not so far out that a fifth of the frames would show it to the tests of all frames."""
SHAPES = Population(sides=(200, 400), shares=Shape(0, 1, 0, 0, 0), rises=Shape(*[0.35] * 5), content=None)
LEARNT = 600


def baseline(_):
    normal = reference("uploads")
    spreads = normal.spreads | {
        "warmth": normal.spreads["brightness"].model_copy(update={"quantiles": WARMTH})
    }
    return normal.model_copy(update={"population": SHAPES, "spreads": spreads})


WARMTH = (-0.4, -0.35, -0.3, -0.15, -0.1, -0.05, -0.02, 0, 0.02, 0.05, 0.1, 0.15, 0.3, 0.35, 0.4)


def traffic(count, share=0.2, version="4.2", rest=(), **changes):
    """`share` of the frames have the version and the changes. The others have `rest`."""
    draw = random.Random(count)
    return [
        {"meta": {"app.version": version} | changes.get("fields", {})} | changes
        if draw.random() < share
        else {"meta": {"app.version": "4.1"}} | dict(rest)
        for _ in range(count)
    ]


def stream(*parts, learnt=LEARNT):
    timeline, draw, frames = list(itertools.chain(*parts)), random.Random(0), []
    for changes, seen in zip(timeline, observations(timeline, "uploads"), strict=True):
        usual = {"user": draw.randrange(10**6), "country": draw.choice("abc"), "p": draw.uniform(0.8, 1)}
        meta = usual | changes["meta"]
        meta["p"] -= changes.get("doubt", 0)
        frames.append(replace(seen, meta=meta, collected=seen.frame_id < learnt))
    return frames


def alerts(*parts, rules=(), **options):
    return backtest(with_defaults(rules), baseline, "form", stream(*parts, **options))


@pytest.mark.parametrize("share_before", [0, 0.005, 0.2])
def test_a_fault_in_one_version_is_one_alert_that_names_it(share_before):
    (alert,) = alerts(traffic(LEARNT, share_before), traffic(900, **BLUE, doubt=0.5))
    assert (alert.reason, alert.state) == ("colour changed", "firing")
    assert LEARNT < alert.fired_frame < LEARNT + 150
    cause, colour, gathered, moved = alert.evidence.split(". ")
    assert cause == "Frames with app.version = 4.2 have changed, and the rest have not"
    assert colour.startswith("Colours have shifted towards blue")
    assert gathered.startswith("100% of the odd frames have app.version = 4.2, against ")
    assert 15 <= int(gathered.removesuffix("% of traffic")[-2:]) <= 25
    assert moved.startswith("The median p of the odd frames is 0.") and moved.endswith(" before.")


def test_without_its_field_the_same_fault_is_missed():
    frames = stream(traffic(LEARNT), traffic(300, **BLUE))
    assert not backtest(with_defaults(()), baseline, "form", [replace(each, meta=None) for each in frames])


@pytest.mark.parametrize("clean", [0, 150, 400])
def test_it_is_found_with_a_baseline_that_was_fitted_elsewhere(clean):
    (alert,) = alerts(traffic(clean), traffic(400, 0.25, warmth=-0.25), learnt=0)
    assert "app.version = 4.2 have changed" in alert.evidence


@pytest.mark.parametrize("repair", [traffic(500), traffic(500, 0), traffic(500, version="4.3")])
def test_it_ends_when_the_version_is_mended_or_gone(repair):
    (alert,) = alerts(traffic(LEARNT), traffic(200, **BLUE), repair)
    assert alert.resolved_frame > LEARNT + 200


def test_a_rollout_of_the_fault_to_everyone_is_still_one_alert():
    steps = (traffic(300 + step, share, **BLUE) for step, share in enumerate((0.2, 0.5, 1)))
    assert [alert.state for alert in alerts(traffic(LEARNT, 0), *steps)] == ["firing"]


def test_a_lingering_fault_of_one_version_does_not_swallow_one_of_all():
    found = alerts(traffic(LEARNT), traffic(400, **BLUE), traffic(100, rest=BLURRED, **BLUE, **BLURRED))
    assert [alert.reason for alert in found] == ["colour changed", "blurred"]


def test_a_fault_that_is_over_but_still_in_a_window_does_not_swallow_the_next():
    copies = traffic(150, 0.6, "4.1", digest=7)
    first, second = alerts(traffic(LEARNT), copies, traffic(60), traffic(200, **BLURRED))
    assert (first.reason, second.reason) == ("duplicates", "blurred")
    assert first.state == "firing"


def test_a_version_that_shrinks_its_pictures_is_found():
    (alert,) = alerts(traffic(LEARNT), traffic(150, size=(160, 120)))
    assert (alert.reason, "app.version = 4.2" in alert.evidence) == ("size changed", True)


def test_odd_content_from_one_rare_value_is_found():
    (alert,) = alerts(traffic(LEARNT, 0.02), traffic(900, 0.02, surprise=4.5))
    assert (alert.reason, "4.2 have changed" in alert.evidence) == ("unfamiliar content", True)


def test_a_fault_of_all_frames_blames_no_value():
    (alert,) = alerts(traffic(LEARNT), traffic(300, rest=BLURRED, **BLURRED))
    assert alert.reason == "blurred" and "=" not in alert.evidence


def test_a_release_to_everyone_is_named_against_earlier_traffic():
    (alert,) = alerts(traffic(LEARNT, 0), traffic(300, 1, **BLURRED))
    assert "% of the odd frames have app.version = 4.2, against " in alert.evidence


def test_duplicates_say_whose_they_are():
    (alert,) = alerts(traffic(LEARNT), traffic(200, 0.5, digest=7))
    assert alert.reason == "duplicates"
    assert "100% of the odd frames have app.version = 4.2, against " in alert.evidence


def test_a_cameras_alert_says_how_a_number_has_moved_but_not_its_frame_count():
    draw, seen = random.Random(0), observations([{}] * 400 + [BLURRED] * 60)
    frames = (
        replace(each, meta={"n": n, "p": draw.gauss(0.9 if n < 400 else 0.4, 0.001)})
        for n, each in enumerate(seen)
    )
    (alert,) = backtest(with_defaults(()), reference, "gate", frames)
    assert alert.evidence.endswith("of normal. The median p of the odd frames is 0.4, against 0.9 before.")


def test_rejects_and_thresholds_say_where_they_gather():
    (unreadable,) = alerts(traffic(LEARNT), traffic(200, 0.3, **REJECTED))
    rule = Threshold(above=8, frames=3, of_last=30)
    (high, *_) = alerts(traffic(LEARNT), traffic(200, surprise=9), rules=[rule, Drift(enabled=False)])
    for alert in (unreadable, high):
        assert "100% of the odd frames have app.version = 4.2" in alert.evidence


@pytest.mark.parametrize("share", [0.01, 0.08])
@pytest.mark.parametrize("learnt", [0, LEARNT])
def test_a_value_that_has_always_differed_raises_nothing(share, learnt):
    assert not alerts(traffic(3000, share, **BLUE), learnt=learnt)


def test_one_users_session_or_copies_of_one_picture_raise_nothing():
    session = traffic(80, **BLUE, fields={"user": 7})
    assert not alerts(traffic(LEARNT, 0.03), session, traffic(200, 0.03))
    assert not alerts(traffic(LEARNT), traffic(100, **BLUE, digest=7))


@pytest.mark.parametrize("rule", [Drift(ignore=("colour",)), Drift(frames=300), Drift(duration="1m")])
def test_it_keeps_to_the_settings_of_drift(rule):
    assert not alerts(traffic(LEARNT), traffic(300, **BLUE), rules=[rule])


def test_saving_and_learning_late_change_nothing():
    """Live, the rules see a source's first frames twice: unscored, and then scored."""
    frames, engine = (
        stream(traffic(LEARNT), traffic(200, **BLUE), traffic(300)),
        Engine(with_defaults(()), baseline),
    )
    warming = [replace(each, status="warming", score=None, collected=False) for each in frames[:LEARNT]]
    live = [*warming, *(replace(each, again=each.collected) for each in frames)]
    state, changes = None, []
    for start in range(0, len(live), 7):
        rules = SourceRules(
            engine, "form", saved.load(state), None, lambda last: frames[: last.frame_id + 1][-HISTORY:]
        )
        changes += rules.observe(live[start : start + 7])
        state = rules.save()
    assert changes[-1].state == "resolved"
    assert changes == engine.resume("form", None).observe(frames)


def test_its_state_is_bounded_whatever_the_fields():
    draw, rules = random.Random(0), Engine(with_defaults(()), baseline).resume("form", None)
    for frame in stream(traffic(450), learnt=0):
        meta = {f"f{name}": f"{draw.randrange(40)}{'x' * 4000}" for name in range(50)}
        rules.observe([replace(frame, meta=meta | {"tags": {str(frame.frame_id): 1}})])
    splits = saved.load(state := rules.save()).checks["drift:drift"].segments.splits
    assert len(splits) == MOST_FIELDS
    assert max(len(split.segments) for split in splits.values()) <= MOST_VALUES
    assert len(state) < 500_000
