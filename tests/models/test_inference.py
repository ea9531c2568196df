import functools
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from oddframe_models import layers
from oddframe_models.errors import ModelError
from oddframe_models.families import PRESETS, build
from oddframe_models.inference import Runner, pick_device
from oddframe_models.schedule import Schedule
from oddframe_models.training import train
from tests.support.data import constant_images, noise_images
from tests.support.models import as_views, fresh_model, shaken_model, smooth_images

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
VIEWS = np.concatenate([as_views(smooth_images(35, seed=2)), constant_images(3), noise_images(3)])


@pytest.fixture(autouse=True)
def narrow_even_small_models(monkeypatch):
    monkeypatch.setattr(layers, "_FEWEST_WEIGHTS_FOR_BF16", 1)


@functools.cache
def trained(family):
    model = fresh_model(family)
    train(
        model, smooth_images(64), smooth_images(8, seed=1), Schedule(batch=4, rate=1e-2, steps=50, clip=1.0)
    )
    return model


def eager(model, views):
    with torch.no_grad():
        return model.assess(torch.from_numpy(views).permute(0, 3, 1, 2))


def assert_agree(actual, expected):
    torch.testing.assert_close(actual.nll, expected.nll, atol=0.005, rtol=1e-5)
    torch.testing.assert_close(actual.pixel_bits.mean((1, 2)), actual.nll, atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(actual.statistics, expected.statistics, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", PRESETS)
def test_fast_path_agrees_with_float32_on_a_cpu_alone_or_in_a_batch(family, device):
    runner = Runner(trained(family), device)
    for rows in (slice(None), slice(0, 1), slice(-1, None), slice(3, 12)):
        assert_agree(runner(VIEWS[rows]), eager(trained(family), VIEWS[rows]))


@pytest.mark.parametrize("device", DEVICES)
def test_images_that_16_bits_cannot_score_are_scored_in_float32(device):
    rows = [40, 0, 35, 1, 36, 39]
    actual, expected = Runner(trained("glow"), device)(VIEWS[rows]), eager(trained("glow"), VIEWS[rows])
    assert_agree(actual, expected)
    hard = [0, 2, 4, 5]
    torch.testing.assert_close(actual.pixel_bits[hard], expected.pixel_bits[hard], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_no_images_and_awkward_arrays_are_taken(device):
    runner, mirrored = Runner(trained("local"), device), VIEWS[:2, :, ::-1]
    mirrored.flags.writeable = False
    assert runner(VIEWS[:0]).pixel_bits.shape == (0, 32, 32)
    assert_agree(runner(mirrored), eager(trained("local"), mirrored.copy()))


def test_small_model_stays_in_float32_on_a_cpu(monkeypatch):
    monkeypatch.undo()
    actual = Runner(trained("glow"), "cpu")(VIEWS[:8])
    assert torch.equal(actual.pixel_bits, eager(trained("glow"), VIEWS[:8]).pixel_bits)


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:99", "cpu:0", ""])
def test_device_that_is_not_there_is_refused(name):
    with pytest.raises(ModelError, match="device"):
        pick_device(name)


@pytest.mark.cuda
def test_sources_share_graphs_and_keep_their_own_weights(monkeypatch):
    models = [shaken_model("local", seed) for seed in range(4)]
    runners = [Runner(model, "cuda") for model in models]
    runners[0](VIEWS)
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: pytest.fail("captured again"))
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda runner: runner(VIEWS), runners * 5))
    for model, result in zip(models * 5, results, strict=True):
        assert_agree(result, eager(model, VIEWS))


@pytest.mark.cuda
def test_copies_are_pinned_and_overlap_compute():
    runner, views = Runner(trained("pixelcnn"), "cuda"), as_views(smooth_images(4096))
    runner(views)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = runner(views)
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    kernels = [event.time_range for event in events if "Mem" not in event.name]
    for direction in ("HtoD", "DtoH"):
        copies = [event for event in events if direction in event.name]
        assert all("Pinned" in copy.name for copy in copies)
        spans = [copy.time_range for copy in copies]
        assert any(
            span.start < kernel.end and kernel.start < span.end for span in spans for kernel in kernels
        )
    assert_agree(type(result)(*(column[::97] for column in result)), eager(trained("pixelcnn"), views[::97]))


@pytest.mark.cuda
def test_out_of_memory_shrinks_the_batch():
    model = build("pixelcnn", {"blocks": 3, "filters": 128, "components": 2, "dropout_percent": 0}).eval()
    runner, views = Runner(model, "cuda"), as_views(smooth_images(600))
    gc.collect()
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 2**30
    refusals = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        nll = runner(views).nll
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > refusals
    torch.testing.assert_close(nll[::199], eager(model, views[::199]).nll, atol=0.005, rtol=0)
