import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.metrics import roc_auc_score, roc_curve

from oddframe.errors import InputError
from oddframe.reports.evaluation.statistics import ScoredSet, separation
from oddframe.reports.evaluation.threshold import choose_threshold

TIED = st.lists(st.integers(0, 6).map(float), min_size=1, max_size=60).map(np.array)


def choose(normal, odd, among, rate):
    return choose_threshold(
        ScoredSet("", [], {"s": normal}), [ScoredSet("", [], {"s": odd})], "s", among, rate
    )


@given(TIED, TIED)
def test_auroc_and_false_positive_rate_agree_with_scikit_learn(normal, odd):
    labels, values = np.repeat([0, 1], [len(normal), len(odd)]), np.concatenate([normal, odd])
    flagged, caught, _ = roc_curve(labels, values, drop_intermediate=False)
    found = separation(normal, odd)
    assert found.auroc == pytest.approx(roc_auc_score(labels, values))
    assert found.fpr_at_95 == pytest.approx(flagged[caught >= 0.95][0])
    assert 0 <= found.auroc_low <= found.auroc <= found.auroc_high <= 1


@pytest.mark.parametrize(
    ("normal", "odd", "gap", "likeness"),
    [(200, 200, 1, 0), (500, 10, 2, 0), (30, 30, 3.5, 0), (500, 500, 1, 0.9)],
    ids=["plain", "few odd images", "almost apart", "video"],
)
def test_interval_holds_the_true_auroc_about_95_times_in_100(normal, odd, gap, likeness):
    random, truth = np.random.default_rng(0), norm.cdf(gap / 2**0.5)

    def series(count):
        return lfilter([(1 - likeness**2) ** 0.5], [1, -likeness], random.normal(size=count + 99))[99:]

    found = [separation(series(normal), series(odd) + gap) for _ in range(400)]
    assert np.mean([each.auroc_low <= truth <= each.auroc_high for each in found]) > 0.92
    spread = np.std([each.auroc for each in found])
    assert np.mean([each.auroc_high - each.auroc_low for each in found]) < max(6 * spread, 0.15)


def test_three_images_perfectly_apart_prove_little():
    assert separation(np.random.default_rng(0).random(1000), np.array([3.0, 2, 4])).auroc_low < 0.5


@pytest.mark.parametrize("among", ["normal", "odd"])
def test_threshold_gives_the_wanted_rate_on_new_images(among):
    random = np.random.default_rng(0)
    limits = np.array(
        [choose(random.normal(size=299), random.normal(2, size=299), among, 0.05).above for _ in range(200)]
    )
    rates = norm.sf(limits) if among == "normal" else norm.cdf(limits - 2)
    assert 0.044 < rates.mean() < 0.053


@given(TIED, TIED, st.floats(0.5, 0.99))
def test_ties_never_push_a_rate_over_what_was_asked(normal, odd, rate):
    assert np.mean(normal > choose(normal, odd, "normal", rate).above) <= rate
    chosen = choose(normal, odd, "odd", rate)
    assert np.sum(odd <= tomllib.loads(chosen.rule)["rules"][0]["above"]) == chosen.false_negatives
    assert chosen.false_negatives <= rate * len(odd)


def test_rate_too_small_for_the_images_is_refused():
    with pytest.raises(InputError, match=r"50 normal images .* at least 999"):
        choose(np.arange(50.0), np.arange(50.0), "normal", 0.001)
