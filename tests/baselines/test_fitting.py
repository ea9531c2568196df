import dataclasses
import itertools

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from oddframe.baselines.file import MIN_IMAGES
from oddframe.baselines.fitting.frames import fit
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer
from oddframe.config.images import ImageSettings
from oddframe.detectors.layout.upright import Upright
from oddframe.errors import FitError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.reports.evaluation.statistics import separation
from oddframe_models.local import Local
from tests.support.baselines import camera_frames, normal_images, prepared
from tests.support.data import image_set, noise_images


def fitted(images, **options):
    return Scorer(fit(prepared(images), Preprocessing(), device="cpu", **options), "cpu")


def surprises(scorer, images):
    return np.array([score.surprise for score in scorer.score(prepared(images))])


def test_too_few_images_are_refused():
    with pytest.raises(FitError, match=f"at least {MIN_IMAGES}"):
        fitted(normal_images(MIN_IMAGES - 1))


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(FitError, match="default, large"):
        fitted(normal_images(MIN_IMAGES), preset="huge")


def test_a_non_finite_loss_is_an_error(monkeypatch):
    monkeypatch.setattr(Local, "loss", lambda model, _: sum(p.sum() for p in model.parameters()) * torch.nan)
    with pytest.raises(FitError, match="diverged"):
        fitted(normal_images(MIN_IMAGES))


def test_a_seed_repeats_the_baseline(brief):
    first, again, other = (fitted(normal_images(MIN_IMAGES), seed=seed).baseline for seed in (1, 1, 2))
    assert first.to_bytes() == again.to_bytes()
    assert first.hash != other.hash


def test_grey_images_on_a_small_reference_stay_sane():
    scorer = fitted(normal_images(MIN_IMAGES, seed=0)[..., 1])
    assert np.mean(surprises(scorer, normal_images(200)[..., 1]) > 2) < 0.03
    assert surprises(scorer, normal_images(20)).min() > 3


def test_a_reference_of_duplicates_finds_them_normal(brief):
    images = normal_images(5)
    scorer = fitted(list(images) * MIN_IMAGES)
    assert surprises(scorer, images).max() < 1.5
    assert 3 < surprises(scorer, noise_images(1))[0] < 30


@pytest.mark.parametrize("images", [np.zeros((1, 64, 64), np.uint8), normal_images(1), normal_images(3)])
def test_a_black_or_frozen_reference_is_refused(images):
    with pytest.raises(FitError, match="identical"):
        fitted(list(images) * MIN_IMAGES)


def test_a_camera_is_calm_later_and_its_detail_view_shows_blur():
    frames = camera_frames(260)
    scorer = fitted(frames[:130])
    later = scorer.score(prepared(frames[130:]))
    assert not scorer.baseline.summary.independent
    assert max(max(score.scene.s, score.detail.s) for score in later) < 0
    assert max(score.surprise for score in later) < 2

    blurred = prepared(gaussian_filter(frames[130:140], (0, 1, 1, 0)))
    with_detail = [score.surprise for score in scorer.score(blurred)]
    without = [
        score.surprise for score in scorer.score([dataclasses.replace(f, detail=None) for f in blurred])
    ]
    assert min(with_detail) > max(3, *without)


def test_mixed_sizes_are_each_calibrated(brief):
    mixed = itertools.chain(
        *zip(normal_images(200, seed=2), normal_images(200, seed=3, side=64), strict=True)
    )
    scorer = fitted(list(mixed))
    assert scorer.baseline.summary.witnesses == ("scene", "detail")
    for side in (32, 64):
        levels = surprises(scorer, normal_images(200, side=side))
        assert 0.1 < np.median(levels) < 0.6
        assert np.mean(levels > 2) < 0.03


def test_a_few_large_frames_among_small_ones_are_scored_by_their_scene(brief):
    scorer = fitted([*normal_images(MIN_IMAGES), *normal_images(5, side=64)])
    assert scorer.baseline.summary.detail is None
    assert np.isfinite(surprises(scorer, normal_images(3, side=64))).all()


def test_a_spent_budget_still_gives_a_baseline_from_the_whole_period():
    frames = camera_frames(1000, side=32)
    baseline = fit_images(frames, ImageSettings(), time_budget=1e-3, device="cpu")
    assert 2 * MIN_IMAGES <= baseline.summary.images < len(frames)
    assert baseline.summary.scene.steps == 1
    assert np.isfinite(surprises(Scorer(baseline), frames[-5:])).all()


def test_another_family_fits_and_resumes_under_another_budget(tmp_path):
    options = {"model": "glow", "checkpoint": tmp_path / "run"}
    first = fitted(normal_images(MIN_IMAGES), time_budget=1, **options)
    again = fitted(normal_images(MIN_IMAGES), time_budget=500, **options)
    assert again.baseline.summary == first.baseline.summary
    assert surprises(again, noise_images(1))[0] > 3


def test_layout_and_statistics_tell_digits_from_clothes(data, monkeypatch):
    monkeypatch.setattr("oddframe.baselines.fitting.trainer._LOCAL_EPOCHS", 1)
    scorer = fitted(image_set("fashionmnist_train")[:1500])
    assert isinstance(scorer.detectors["upright"], Upright)
    clothes = image_set("fashionmnist_test")[:300]
    normal = surprises(scorer, clothes)
    assert separation(normal, surprises(scorer, image_set("mnist_test")[:200])).auroc > 0.95
    assert separation(normal, surprises(scorer, clothes[:, ::-1])).auroc > 0.7
