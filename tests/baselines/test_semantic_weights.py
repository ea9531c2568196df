import numpy as np
import pytest

from oddframe.detectors.features.neighbours import Neighbours
from oddframe.detectors.layout.upright import Upright
from oddframe.detectors.likelihood.views import SceneView
from oddframe.detectors.surprise.combination import Surprise

TERMS = {"scene": SceneView.term, "upright": Upright.term, "meaning": Neighbours.term}


def normal(upright, seed=0):
    """`upright` is the median log odds of having been turned: far below 0 where the images share a layout."""
    scene, layout, meaning = np.random.default_rng(seed).normal(size=(3, 4000))
    return {"scene": 1 + 0.2 * scene, "upright": upright + 2 * layout, "meaning": 0.5 + 0.05 * meaning}


def surprise_of(oddness, **odd):
    frame = {name: np.array([odd.get(name, np.median(oddness[name]))]) for name in TERMS}
    return Surprise.fit(oddness, TERMS, sequential=False)(frame)[0]


@pytest.mark.parametrize(
    ("upright", "leads", "follows"), [(-5, "upright", "meaning"), (0, "meaning", "upright")]
)
def test_layout_outweighs_pretrained_features_only_where_images_share_one(upright, leads, follows):
    oddness = normal(upright)
    rare = {name: surprise_of(oddness, **{name: np.quantile(oddness[name], 0.99)}) for name in TERMS}
    assert rare[leads] > rare[follows] + 0.5


def test_features_unlike_any_normal_image_count_whatever_the_layout():
    assert surprise_of(normal(-5), meaning=1.0) > 3


@pytest.mark.parametrize("upright", [-5, -1, 0])
def test_surprise_stays_calibrated_however_the_detectors_are_weighted(upright):
    surprise = Surprise.fit(normal(upright), TERMS, sequential=False)
    assert 0.005 < np.mean(surprise(normal(upright, seed=1)) > 2) < 0.02
