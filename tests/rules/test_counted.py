from dataclasses import replace

import pytest

from oddframe.config.rules import BayesFactor, Drift, Threshold
from tests.rules.timeline import FROZEN, GARBLED, REJECTED, alerts, frames, observations, story, watch

CLEAN = frames(100)


@pytest.mark.parametrize("view", ["s", "detail_s"])
def test_bayes_factor_fires_on_a_lone_frame_on_either_view(view):
    assert story(CLEAN, frames(1, cause="unfamiliar", **{view: 1}), frames(300)) == [
        ("bayes_factor", "unfamiliar content", 100, 300)
    ]


def test_a_lorry_of_a_new_colour_is_no_alert_though_its_s_is_positive():
    assert not alerts(CLEAN, frames(100, detail_s=1.5, cause="covered", fault=0.9))


def test_a_crowd_that_reads_as_a_little_noise_is_no_alert_but_static_is():
    assert not alerts(CLEAN, frames(5, detail_s=1.5, cause="noisy", fault=1.5))
    assert alerts(CLEAN, frames(1, detail_s=1.5, cause="noisy"))


def test_an_upload_far_out_in_s_fires_though_a_small_baseline_caps_its_surprise():
    assert alerts(CLEAN, frames(1, s=2, surprise=3.3), baseline="uploads")


def test_a_marginal_frame_of_video_is_no_alert_unless_the_rule_is_the_papers_own():
    timeline = frames(100, s=0.5), frames(1, s=0.6, cause="moved")
    assert not alerts(*timeline, baseline="unbeaten")
    assert (
        alerts(*timeline, baseline="unbeaten", rules=[BayesFactor(beyond_normal=False)])[0].fired_frame == 0
    )


@pytest.mark.parametrize(
    ("bits", "odds", "fires"),
    [(2800, 1, True), (3400, 1, False), (2800, 2.0**-600, False), (3400, 2.0**600, True)],
)
def test_evidence_is_in_bits_and_prior_odds_add_to_it(bits, odds, fires):
    rule = BayesFactor(evidence_bits=bits, prior_odds=odds)
    assert bool(alerts(CLEAN, frames(1, **GARBLED), rules=[rule])) == fires


@pytest.mark.parametrize("gap", [3, 30, 150])
def test_odd_frames_that_keep_coming_are_one_incident(gap):
    (alert,) = alerts(
        (frames(gap) + frames(1, s=1, range=0, surprise=4)) * 12, frames(1500), baseline="uploads"
    )
    assert (alert.kind, alert.fired_frame, alert.state) == ("bayes_factor", gap, "resolved")


def test_a_lone_upload_with_a_high_s_but_an_ordinary_surprise_is_no_alert():
    assert not alerts(CLEAN, frames(1, s=1, surprise=2.3), baseline="uploads")


def test_an_alert_names_its_worst_frames_worst_first():
    (alert,) = alerts(CLEAN, [GARBLED | {"surprise": surprise} for surprise in (5, 9, 3, 8, 7, 4, 6)])
    assert [frame.frame_id for frame in alert.frames] == [101, 103, 104, 106, 100]


def test_n_of_the_last_m():
    rule = Threshold(above=9, frames=3, of_last=10, resolve_after=5)
    odd = frames(1, surprise=10)
    assert not alerts((odd + frames(4)) * 5, rules=[rule])
    assert story(odd, frames(4), odd, frames(3), odd, CLEAN, rules=[rule])[0][2:] == (9, 14)


def test_a_duration_counts_event_time_and_starts_again_after_a_break():
    rules = [Threshold(above=9, duration="4.95s")]
    assert not alerts(frames(40, surprise=10), frames(1), frames(40, surprise=10), rules=rules)
    assert alerts(frames(60, surprise=10), rules=rules)[0].fired_frame == 50
    assert alerts(frames(60, surprise=10), rules=rules, fps=1)[0].fired_frame == 5


def test_a_threshold_can_be_a_quantile_or_a_lower_bound():
    timeline = frames(5, surprise=1.5), frames(1, surprise=2.5), frames(1, surprise=0, brightness=-0.2)
    assert alerts(*timeline, rules=[Threshold(quantile=0.99)])[0].fired_frame == 5
    assert alerts(*timeline, rules=[Threshold(score="brightness", below=-0.1)])[0].fired_frame == 6


def test_a_rule_sees_only_its_sources():
    for sources, fires in [(["ga*"], True), (["dock"], False), (["!gate"], False), (["!dock"], True)]:
        assert bool(alerts(frames(1, surprise=10), rules=[Threshold(above=9, sources=sources)])) == fires


def test_frozen_fires_and_resolves():
    timeline = CLEAN, frames(60, **FROZEN), CLEAN
    assert story(*timeline, baseline="uploads") == [("frozen", "frozen", 125, 179)]
    assert story(*timeline) == [("frozen", "frozen", 124, 209)]


def test_a_loop_of_a_few_buffers_is_frozen():
    assert (
        story(CLEAN, [{"digest": number % 3} for number in range(60)], baseline="uploads")[0][0] == "frozen"
    )


def test_repeats_that_the_baseline_had_are_not_frozen():
    assert not alerts([{"digest": number // 2} for number in range(300)], baseline="doubled")
    assert alerts(frames(40, **FROZEN), baseline="doubled")
    assert not alerts(frames(300, **FROZEN), baseline="codec")
    assert alerts(frames(700, **FROZEN), baseline="codec")
    assert not alerts(frames(5000, **FROZEN), baseline="slide")


def test_flat_fires_unless_the_source_is_normally_flat():
    assert story(CLEAN, frames(15, range=1), CLEAN, baseline="uploads") == [("flat", "flat", 109, 134)]
    assert not alerts(frames(100, range=1), baseline="blank")


def test_static_is_noisy_not_flat():
    assert story(CLEAN, frames(40, range=5, noise=50), baseline="uploads")[0][:2] == ("drift", "noisy")


def test_rejects_fires_on_a_run_of_them_and_quotes_the_error():
    assert not alerts((frames(19) + frames(1, **REJECTED)) * 20)
    (alert,) = alerts(CLEAN, frames(15, **REJECTED), CLEAN)
    assert (alert.kind, alert.fired_frame, alert.state) == ("rejects", 109, "resolved")
    assert "not an image" in alert.evidence
    assert [frame.frame_id for frame in alert.frames] == [109, 110, 111, 112, 113]


def test_one_straggler_after_a_run_of_rejects_is_not_a_second_alert():
    assert len(alerts(CLEAN, frames(15, **REJECTED), frames(25), frames(1, **REJECTED), frames(300))) == 1


def test_rare_rejects_are_no_alert_during_a_warm_up_either():
    assert not alerts((frames(99, status="warming") + frames(1, **REJECTED)) * 20)


def test_warming_frames_that_come_again_scored_do_not_end_a_run_of_rejects():
    seen = watch()
    assert seen.observe(observations(frames(300, status="warming") + frames(15, **REJECTED)))
    assert not seen.observe(replace(each, again=True) for each in observations(frames(300)))


@pytest.mark.parametrize("status", ["skipped", "warming"])
def test_unscored_frames_neither_break_a_run_nor_end_an_alert(status):
    timeline = (frames(1, **FROZEN) + frames(3, status=status)) * 30, frames(500, status=status)
    assert story(*timeline, rules=[Drift(enabled=False)], baseline="uploads") == [
        ("frozen", "frozen", 100, None)
    ]
