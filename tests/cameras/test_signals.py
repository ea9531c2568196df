"""From real pixels to signals, reference and reasons. The model plays no part."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oddframe.baselines.kind import kind_of
from oddframe.demo import faults
from oddframe.demo.cameras import Camera
from oddframe.detectors.channels import CHANNELS, read
from oddframe.detectors.reference import Reference
from oddframe.detectors.signals.detector import Signals
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.tile_statistics import MEASURES, TILES, measure
from oddframe.records import Score, ViewScore
from oddframe.rules.limits import Limits
from oddframe.rules.reasons import diagnose
from tests.support.baselines import normal_images, prepared

REASONS = {
    "blur": "blurred",
    "noise": "noisy",
    "darker": "darker",
    "swapped": "colour changed",
    "recompressed": "recompressed",
    "black": "flat",
}


def explain(scores, reference):
    return diagnose([read(score, reference.size) for score in scores], scores[-1], Limits.of(reference))


def signals(look, frames):
    columns = look.normal_channels(frames)
    return [{name: float(values[row]) for name, values in columns.items()} for row in range(len(frames))]


def scores(look, frames):
    view = ViewScore(3.0, {"png": 4.0})
    return [
        Score("", view, None, 0.3, own, frame.width, frame.height, frame.digest)
        for frame, own in zip(frames, signals(look, frames), strict=True)
    ]


def learn(images, preprocessing=None):
    frames = prepared(images, preprocessing)
    look = Signals.of(frames)
    readings = [read(score, None) for score in scores(look, frames)]
    channels = {name: np.array([each[name] for each in readings]) for name in CHANNELS}
    return look, Reference.of(kind_of(frames), frames, channels)


@functools.cache
def learned(name, preprocessing=None):
    camera = Camera(name)
    return camera, *learn(map(camera.frame, range(0, 240, 3)), preprocessing)


@pytest.mark.parametrize(
    ("name", "preprocessing"),
    [("road", None), ("dock", None), ("road", Preprocessing(mask=[(0.55, 0.4, 1, 1)]))],
)
def test_each_fault_gets_its_reason(name, preprocessing):
    camera, look, reference = learned(name, preprocessing)
    said = {
        fault: explain(
            scores(look, prepared([camera.frame(n, fault) for n in (300, 330, 360)], preprocessing)),
            reference,
        )[0]
        for fault in REASONS
    }
    assert said == REASONS


def test_signals_are_in_physical_units():
    camera, look, _ = learned("road")
    rows = dict(
        zip(REASONS, signals(look, prepared(camera.frame(300, fault) for fault in REASONS)), strict=True)
    )
    assert 2 ** rows["darker"]["brightness"] == pytest.approx(0.7, abs=0.03)


def test_cameras_and_uploads_are_told_apart():
    assert learned("dock")[2].kind == "camera"
    assert learn(normal_images(100))[1].kind == "uploads"


def test_a_still_scene_with_sensor_noise_is_video_and_never_repeats():
    rng, picture = np.random.default_rng(0), Camera("dock").pixels(0)
    _, reference = learn(
        faults.jpeg(faults.levels(picture + rng.normal(0, 1, picture.shape))) for _ in range(40)
    )
    assert (reference.kind, reference.longest_repeat, reference.size) == ("camera", 0, (320, 240))


def test_repeats_in_the_baseline_are_counted():
    assert learn(normal_images(10).repeat(4, axis=0))[1].longest_repeat == 3


@pytest.mark.parametrize("fixed", [True, False])
def test_signals_depend_on_neither_the_batch_nor_a_save(fixed):
    look = learned("road")[1] if fixed else learn(normal_images(50))[0]
    frames = prepared(Camera("road").frame(n, fault) for n, fault in enumerate([None, *REASONS]))
    for frame, together in zip(frames, signals(Signals.load(look.save()), frames), strict=True):
        assert together == pytest.approx(signals(look, [frame])[0], rel=2e-3, abs=1e-4)


_PICTURES = arrays(np.uint8, st.tuples(st.integers(1, 70), st.integers(1, 70), st.just(3)))


@settings(max_examples=25)
@given(_PICTURES, _PICTURES)
@pytest.mark.filterwarnings("error")
def test_any_picture_against_any_baseline_has_finite_signals_and_a_reason(normal, other):
    look, reference = learn([normal] * 3)
    (score,) = scores(look, prepared([other]))
    assert all(
        CHANNELS[name].slot is not None and np.isfinite(value) for name, value in score.channels.items()
    )
    assert "nan" not in explain([score], reference)[1].split()


def test_tile_statistics_do_not_see_a_masked_region():
    pixels, scene = Camera("dock").pixels(0), np.zeros((32, 32, 3), np.uint8)
    mask = [(0, 0, 0.5, 0.5)]
    assert np.array_equal(measure(pixels, scene, mask), measure(faults.covered(pixels), scene, mask))
    assert not np.array_equal(measure(pixels, scene), measure(faults.covered(pixels), scene))


def test_tile_statistics_of_a_strided_view_are_those_of_its_copy():
    view, scene = np.rot90(Camera("dock").pixels(0))[..., ::-1], np.zeros((32, 32, 3), np.uint8)
    assert np.array_equal(measure(view, scene), measure(view.copy(), scene))
    assert measure(view, scene).shape == (TILES * len(MEASURES),)


def test_simulated_cameras_repeat_exactly_and_differ_from_each_other():
    assert Camera("gate", 1).frame(5, "noise") == Camera("gate", 1).frame(5, "noise")
    assert len({Camera(name, seed).frame(5) for name in ("road-1", "road-2") for seed in (0, 1)}) == 4
    assert Camera("gate").frame(5, "frozen") == Camera("gate").frame(6, "frozen")
