import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddframe.detectors.likelihood.views import DetailView, SceneView
from oddframe.detectors.surprise import holdout
from oddframe.detectors.surprise.combination import Surprise
from oddframe.detectors.surprise.tail import Prior, Tail


@pytest.mark.parametrize("draw", ["normal", "exponential", "standard_cauchy"])
def test_a_level_is_passed_as_often_as_it_says(draw):
    sample = getattr(np.random.default_rng(0), draw)
    levels = Tail.fit(sample(size=6000), Prior(0.4))(sample(size=200_000))
    assert np.mean(levels > 1) == pytest.approx(0.1, rel=0.15)
    assert np.mean(levels > 2) == pytest.approx(0.01, rel=0.35)


def test_a_small_sample_errs_towards_calm():
    random = np.random.default_rng(0)
    fresh = random.normal(0, 0.2, 5000)
    rates = [np.mean(Tail.fit(random.normal(0, 0.2, 18), Prior(0.4))(fresh) > 2) for _ in range(200)]
    assert np.mean(rates) < 0.01


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=40), st.none() | st.floats(0, 2))
def test_the_level_keeps_rising_and_stays_finite(sample, head):
    tail = Tail.fit(np.array(sample), Prior(0.4, head))
    levels = tail(tail.knots[0] + np.array([0, 1e-3, 0.1, 1, 10, 200, 1e6, 1e30]))
    assert levels[0] == 0
    assert np.isfinite(levels).all()
    assert (np.diff(levels) > 0).all()
    assert tail(tail.knots[-1:] + 1e-9) == pytest.approx(tail.levels[-1])


def test_detectors_that_always_agree_are_not_counted_twice():
    known, fresh = np.random.default_rng(0).normal(0, 0.2, (2, 20_000))
    surprise = Surprise.fit(
        {"scene": known, "detail": known},
        {"scene": SceneView.term, "detail": DetailView.term},
        sequential=False,
    )
    for detail in (fresh, np.full_like(fresh, np.nan)):
        assert 0.005 < np.mean(surprise({"scene": fresh, "detail": detail}) > 2) < 0.015


@given(st.integers(60, 50_000))
def test_a_clip_is_held_out_in_five_blocks_and_the_last_is_its_end(count):
    held, folds = holdout.by_time(count)
    assert np.count_nonzero(np.diff(held.astype(int)) == 1) == 5
    assert held[-1]
    assert 15 <= held.sum() <= 6005
    assert (np.diff(folds) >= 0).all()


def test_a_folder_sorted_by_kind_has_every_kind_held_out_and_in_every_fold():
    held, folds = holdout.at_random(np.zeros(2000, bool), seed=0)
    for kind in np.split(np.arange(2000), 10):
        assert 0.2 < held[kind].mean() < 0.4
        assert len(set(folds[kind][held[kind]])) == holdout.FOLDS
