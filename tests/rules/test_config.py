import tomllib
from datetime import UTC, datetime
from typing import get_args

import pytest
from pydantic import ValidationError

from oddframe.config.rules import RULE, Drift, Threshold, TopK, with_defaults
from oddframe.detectors.channels import CHANNELS
from oddframe.records import Suspect
from oddframe.rules.top_k import report
from tests.rules.timeline import alerts, frames
from tests.support.data import ROOT


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"kind": "drift", "sensitivty": 2}, "sensitivty"),
        ({"kind": "drfit"}, "drfit"),
        ({"kind": "threshold"}, "exactly one"),
        ({"kind": "threshold", "above": 1, "quantile": 0.9}, "exactly one"),
        ({"kind": "threshold", "above": float("nan")}, "finite"),
        ({"kind": "flat", "frames": 5, "of_last": 4}, "never"),
        ({"kind": "flat", "frames": 10**9}, "less than"),
        ({"kind": "top_k"}, "either"),
        ({"kind": "top_k", "cron": "0 8 * *"}, "five fields"),
        ({"kind": "top_k", "cron": "0 25 * * *"}, "not a cron line"),
        ({"kind": "top_k", "cron": "0 8 * * 8"}, "day-of-week"),
        ({"kind": "top_k", "cron": "0 8 31 2 *"}, "never"),
        ({"kind": "top_k", "every": "1h", "timezone": "../Mars"}, "time zone"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(table, complaint):
    with pytest.raises(ValidationError, match=complaint):
        RULE.validate_python(table)


def test_defaults_stay_on_unless_replaced_or_disabled():
    defaults = {"bayes_factor", "drift", "frozen", "flat", "silent", "rejects"}
    assert {rule.name for rule in with_defaults([Drift(name="keen")])} == defaults | {"keen"}
    assert {rule.name for rule in with_defaults([Drift(enabled=False)])} == defaults - {"drift"}
    assert Drift(sensitivity=2) in with_defaults([Drift(sensitivity=2)])
    with pytest.raises(ValueError, match="2 rules are named 'drift'"):
        with_defaults([Drift(), Drift()])


def test_the_manuals_example_loads():
    example = (ROOT / "docs" / "rules.md").read_text().split("```toml")[1].split("```")[0]
    rules = with_defaults(map(RULE.validate_python, tomllib.loads(example)["rules"]))
    assert [rule.name for rule in rules if rule.kind == "drift" and rule.selects("yard-1")] == ["yard drift"]


def test_rules_survive_json():
    for rule in with_defaults([TopK(cron="0 8 * * 1"), Threshold(quantile=0.9)]):
        assert RULE.validate_json(RULE.dump_json(rule)) == rule


def test_every_score_that_a_threshold_may_name_is_a_channel():
    assert set(get_args(Threshold.model_fields["score"].annotation)) <= set(CHANNELS)


@pytest.mark.parametrize(
    ("cron", "zone", "expected"),
    [
        ("0 8 * * 0", "UTC", "2027-01-10T08:00"),
        ("0 8 * * 7", "UTC", "2027-01-10T08:00"),
        ("0 8 * * 5-7", "UTC", "2027-01-08T08:00"),
        ("0 8 * * sat-mon", "UTC", "2027-01-09T08:00"),
        ("0 8 * * thu-sun", "UTC", "2027-01-07T08:00"),
        ("0 8 * * 1-5", "UTC", "2027-01-06T08:00"),
        ("0 8 * * */4", "UTC", "2027-01-07T08:00"),
        ("0 8 20 * fri", "UTC", "2027-01-08T08:00"),
        ("0 8 * * *", "America/New_York", "2027-01-05T13:00"),
    ],
)
def test_cron_lines_mean_what_they_mean_in_a_crontab(cron, zone, expected):
    tuesday_noon = moment("2027-01-05T12:00")
    assert TopK(cron=cron, timezone=zone).next_due(tuesday_noon) == moment(expected)


@pytest.mark.parametrize("rule", [TopK(every="1h"), TopK(cron="0 * * * *")])
def test_a_window_is_due_once(rule):
    noon = moment("2027-01-05T12:00")
    assert rule.next_due(noon - 1) == noon
    assert rule.next_due(noon) == noon + 3600


def test_a_report_ranks_and_a_calm_window_sends_nothing():
    suspects = [
        Suspect(number, f"gate-{number}", 0, surprise, -surprise) for number, surprise in enumerate((1, 5, 3))
    ]
    both = report(TopK(every=60, k=2), 0, 60, suspects)
    assert ([frame.frame_id for frame in both.frames], both.source, both.state) == (
        [1, 2],
        None,
        "resolved",
    )
    assert report(TopK(every=60, k=1, by="s"), 0, 60, suspects).source == "gate-0"
    assert report(TopK(every=60, floor=5), 0, 60, suspects) is None


def test_a_backtest_reports_each_window_above_the_floor():
    timeline = frames(50), frames(1, surprise=9), frames(200), frames(1, surprise=8)
    reports = alerts(*timeline, baseline="uploads", rules=[TopK(every="10s", floor=7)])
    assert [(report.started_at, report.fired_frame) for report in reports] == [(10, 50), (30, 251)]
