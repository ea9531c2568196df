import random

import numpy as np
import pytest
from PIL import Image

from oddframe.baselines.kind import kind_of
from oddframe.config.settings import Settings
from oddframe.imaging.prepared import Prepared
from tests.support.baselines import camera_frames, normal_images, part_images
from tests.support.data import image_set


def scenes(images):
    shrunk = (np.array(image.convert("RGB").resize((32, 32), Image.Resampling.BILINEAR)) for image in images)
    return [Prepared(each, None, None, None, 64, 64, hash(each.tobytes())) for each in shrunk]


def kinds(frames):
    """In their order, shuffled, and from the first few."""
    return {kind_of(frames), kind_of(random.Random(0).sample(frames, len(frames))), kind_of(frames[:24])}


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        ("days/grow_dpeter", "camera"),
        ("days/ranhados", "camera"),
        ("days/katkam", "camera"),
        ("cameras/highway", "camera"),
        ("parts/bottle/train", "parts"),
        ("parts/transistor/train", "parts"),
        ("uploads/clothing/pants", "uploads"),
    ],
)
def test_real_sources_in_any_order(data, folder, kind):
    assert kinds(scenes(map(Image.open, sorted((data / folder).glob("*.jpg"))[:150]))) == {kind}


def test_centred_products_are_uploads_even_when_sorted(data):
    frames = scenes(map(Image.fromarray, image_set("fashionmnist_test")[:300]))
    assert kinds(frames) == {"uploads"}
    assert kind_of(sorted(frames, key=lambda frame: frame.scene.mean())) == "uploads"


@pytest.mark.parametrize(("light", "noise"), [(1, 1.5), (1, 10), (0.02, 10)])
def test_a_camera_in_which_only_the_noise_changes(light, noise):
    grain = np.random.default_rng(0).normal(0, noise, (100, 64, 64, 1))
    frames = (light * camera_frames(1)[0] + 10 + grain).clip(0, 255).astype(np.uint8)
    assert kinds(scenes(map(Image.fromarray, frames))) == {"camera"}


def test_uploads_that_are_each_sent_twice():
    assert kind_of(scenes(map(Image.fromarray, normal_images(60).repeat(2, axis=0)))) == "uploads"


def test_aligned_frames_that_come_minutes_apart_are_a_time_lapse():
    frames = scenes(map(Image.fromarray, part_images(40)))
    assert [kind_of(frames, np.arange(40) * gap) for gap in (10, 600)] == ["parts", "camera"]


def test_learn_settings_by_glob_replace_only_the_keys_that_they_give():
    sources = {"line-1": {"features": False}, "line-*": {"kind": "parts", "frames": 200}}
    learn = Settings(learn={"frames": 300, "sources": sources}).learn
    found = [(each.frames, each.kind, each.features) for each in map(learn.of, ("line-1", "line-2", "gate"))]
    assert found == [(300, None, False), (200, "parts", True), (300, None, True)]
