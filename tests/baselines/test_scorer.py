import dataclasses

import numpy as np
import pytest

from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.frames import fit
from oddframe.baselines.scorer import Scorer, score_each, score_images
from oddframe.config.images import ImageSettings
from oddframe.errors import BaselineError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.baselines import camera_frames, normal_images, prepared, tiny_baseline
from tests.support.data import constant_images, noise_images


def test_blank_and_noise_images_are_beyond_normal_ones(scorer):
    normal = scorer.score(prepared(normal_images(300)))
    blank = [np.full((32, 32, 3), level, np.uint8) for level in (0, 128, 255)]
    with_clock = constant_images(3)
    with_clock[:, 1:4, 20:30] = noise_images(3)[:, :3, :10]
    odd = scorer.score(prepared([*blank, *constant_images(5), *with_clock, *noise_images(5)]))
    assert np.median([score.scene.s for score in normal]) < 0
    assert np.mean([score.surprise > 2 for score in normal]) < 0.03
    assert min(score.scene.s for score in odd) > max(0, *(score.scene.s for score in normal))
    assert min(score.surprise for score in odd) > 3


def test_a_score_does_not_depend_on_its_batch(scorer):
    frames = prepared([*normal_images(18), *noise_images(1), *constant_images(1)])
    for frame, together in zip(frames, scorer.score(frames), strict=True):
        (alone,) = scorer.score([frame])
        assert alone.scene.s == pytest.approx(together.scene.s, abs=1e-4)
        assert alone.surprise == pytest.approx(together.surprise, abs=1e-3)


def test_frames_of_several_baselines_score_together_as_they_do_alone(scorer):
    def scorer_of(images, preprocessing):
        return Scorer(fit(prepared(images, preprocessing), preprocessing, time_budget=2, device="cpu"), "cpu")

    scorers = [
        scorer,
        scorer_of(camera_frames(100), Preprocessing()),
        scorer_of(camera_frames(100)[:, ::-1] // 2, Preprocessing()),
        scorer_of(camera_frames(100), Preprocessing(mask=((0, 0, 0.5, 0.2),))),
        scorer_of(camera_frames(100), Preprocessing(compressors=("png",))),
    ]
    images = [*camera_frames(12, seed=2), *normal_images(3)]
    pairs = [(each, *prepared([image], each.baseline.preprocessing)) for image in images for each in scorers]
    for (each, frame), together in zip(pairs, score_each(pairs), strict=True):
        (alone,) = each.score([frame])
        assert together.baseline == each.baseline.hash
        assert together.scene.s == pytest.approx(alone.scene.s, abs=1e-4)
        assert (together.detail and together.detail.s) == pytest.approx(
            alone.detail and alone.detail.s, abs=1e-4
        )
        assert together.surprise == pytest.approx(alone.surprise, abs=1e-3)
        assert together.channels == pytest.approx(alone.channels, rel=2e-3, abs=1e-4)


def test_a_baseline_of_small_images_scores_a_large_one_by_its_scene(scorer):
    small = normal_images(1)[0]
    (frame,) = prepared([small.repeat(4, 0).repeat(4, 1)])
    (score,), (bare,) = (
        scorer.score([frame]),
        scorer.score([dataclasses.replace(frame, detail=None, width=9)]),
    )
    assert frame.detail is not None
    assert score.detail is None
    assert score.surprise == bare.surprise


def test_a_non_finite_score_is_a_reject():
    baseline = tiny_baseline()
    parts = {name: baseline.part(name) for name in ("model", "look", "heat", "surprise", "scene")}
    parts["model"]["last.bias"] = parts["model"]["last.bias"] * np.nan
    (outcome,) = Scorer(Baseline.assemble(baseline.manifest, parts)).score(prepared(normal_images(1)))
    assert isinstance(outcome, ImageError)


def test_heat_is_dark_on_a_normal_frame_and_bright_on_the_odd_part(scorer):
    images = normal_images(20)
    images[0, 4:12, 18:26] = noise_images(1)[0, :8, :8]
    heat = scorer.heat(prepared(images))
    assert heat[0, 5:11, 19:25].min() > 200
    assert heat[0, 16:].mean() < 5
    assert heat[1:].mean() < 2


def test_no_frames_give_no_scores(scorer):
    assert scorer.score([]) == []
    assert scorer.heat([]).shape == (0, 32, 32)


def test_outcomes_keep_their_order_with_or_without_a_pool(scorer):
    images = [normal_images(1)[0], b"not an image", noise_images(1)[0]]
    with Pool(ImageSettings(), 1) as pool:
        pooled = list(score_images(images, scorer, pool))
    first, error, last = score_images(images, scorer)
    assert isinstance(error, ImageError)
    assert isinstance(pooled[1], ImageError)
    assert [first, last] == pooled[::2]
    assert first.surprise < last.surprise


def test_an_unknown_device_is_named():
    with pytest.raises(BaselineError, match="'tpu'"):
        Scorer(tiny_baseline(), "tpu")


@pytest.mark.cuda
def test_a_gpu_gives_the_same_scores(scorer):
    frames = prepared([*normal_images(50), *noise_images(3), *constant_images(3)])
    for cpu, gpu in zip(scorer.score(frames), Scorer(tiny_baseline(), "cuda").score(frames), strict=True):
        assert gpu.scene.s == pytest.approx(cpu.scene.s, abs=0.005)
        assert gpu.surprise == pytest.approx(cpu.surprise, abs=0.05)
