"""What every family must hold to."""

import pytest
import safetensors.torch
import torch

from oddframe_models.families import PRESETS, build
from oddframe_models.mixture import Mixture
from oddframe_models.schedule import Schedule
from oddframe_models.training import train
from tests.support.models import fresh_model, shaken_model, smooth_images

AUTOREGRESSIVE = ["local", "pixelcnn"]


@pytest.fixture(params=list(PRESETS))
def model(request):
    return shaken_model(request.param).requires_grad_(False)


@pytest.fixture
def predict(monkeypatch):
    """What a model hands to the mixture, each part as (N, channels, pixels)."""
    seen, construct = [], Mixture.__init__

    def spy(self, *parts):
        seen.append([part.detach().flatten(2) for part in parts])
        construct(self, *parts)

    def run(model, images):
        model.assess(images)
        return seen[-1]

    monkeypatch.setattr(Mixture, "__init__", spy)
    return run


@pytest.mark.parametrize("family", AUTOREGRESSIVE)
def test_probabilities_of_all_colours_sum_to_one(family, predict):
    model, image, place = shaken_model(family).requires_grad_(False), smooth_images(1), 500
    mixture = Mixture(*(part[..., place, None] for part in predict(model, image)))
    colours = torch.cartesian_prod(*[torch.arange(256.0)] * 3).T[None]
    total = sum(torch.exp2(-mixture.bits(part)).double().sum() for part in colours.split(2**15, 2))
    assert total == pytest.approx(1, abs=1e-4)
    own = mixture.bits(image.flatten(2)[..., place, None].float())
    assert own.item() == pytest.approx(3 * model.assess(image).pixel_bits.flatten()[place].item(), abs=1e-3)


@pytest.mark.parametrize("family", AUTOREGRESSIVE)
def test_no_pixel_sees_itself_or_the_future(family, predict):
    places = [0, 1, 31, 32, 33, 63, 64, *range(128, 136), *range(160, 164), *range(192, 196), 227, 511, 1022]
    images = smooth_images(1).repeat(len(places) + 1, 1, 1, 1)
    for row, place in enumerate(places):
        images.flatten(2)[row, :, place:] ^= 0x80
    predictions = torch.cat(predict(shaken_model(family), images), 1)
    changes = (predictions[:-1] - predictions[-1]).abs().amax(1)
    for change, place in zip(changes, places, strict=True):
        assert change[: place + 1].max() < 1e-5
        assert change[place + 1 :].max() > 1


def test_glow_log_determinant_agrees_with_autograd():
    glow, y = shaken_model("glow"), smooth_images(1)[..., :8, :8] / 256 - 0.5
    jacobian = torch.autograd.functional.jacobian(
        lambda y: torch.cat([latent.flatten() for latent in glow.encode(y)[0]]), y, vectorize=True
    )
    claimed = sum(log_det.sum().item() for log_det in glow.encode(y)[1])
    assert claimed == pytest.approx(jacobian.flatten(1).double().slogdet().logabsdet.item(), abs=1e-2)


def test_glow_inverts():
    glow, y = shaken_model("glow"), smooth_images(4) / 256 - 0.5
    torch.testing.assert_close(glow.decode(glow.encode(y)[0]), y, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", PRESETS)
def test_noise_costs_a_little_over_its_eight_bits(family):
    noise = torch.randint(
        256, (128, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    training = train(fresh_model(family), noise[16:], noise[:16], Schedule(batch=4, rate=1e-2, steps=40))
    assert 8 < training.held_out_bits < 9


def test_score_depends_on_neither_batch_nor_chance(model):
    images = smooth_images(5)
    together = model.assess(images)
    for index in range(len(images)):
        for alone, column in zip(model.assess(images[index, None]), together, strict=True):
            torch.testing.assert_close(alone[0], column[index], atol=1e-3, rtol=1e-4)


def test_pixel_bits_add_up_to_the_score_that_is_trained_on(model):
    images = smooth_images(8)
    assessment = model.assess(images)
    torch.testing.assert_close(assessment.pixel_bits.mean((1, 2)), assessment.nll)
    assert model.loss(images).item() == pytest.approx(assessment.nll.mean().item(), abs=0.02)


def test_extreme_images_score_finitely(model):
    images = torch.zeros(3, 3, 32, 32, dtype=torch.uint8)
    images[1], images[2, :, ::2, ::2] = 255, 255
    assert all(column.isfinite().all() for column in model.assess(images))


def test_glow_that_overflows_gives_its_highest_score():
    glow = shaken_model("glow").requires_grad_(False)
    glow.blocks[0].mixing.log_gain += 50
    assessment = glow.assess(smooth_images(2))
    assert assessment.nll.tolist() == [20, 20]
    assert all(column.isfinite().all() for column in assessment)


def test_save_and_load_change_nothing(model):
    torch.manual_seed(1)
    loaded = build(model.family, model.size).eval().requires_grad_(False)
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(model.state_dict())))
    images = smooth_images(3)
    assert all(map(torch.equal, loaded.assess(images), model.assess(images)))


def test_samples_are_as_likely_as_the_model_says(model):
    """A sampler that disagreed with the density would draw images that the density finds dear."""
    samples = model.sample(1, torch.Generator().manual_seed(0))
    assert (samples.shape, samples.dtype) == ((1, 3, 32, 32), torch.uint8)
    assert samples.float().std() > 1
    if model.family in AUTOREGRESSIVE:
        assert model.assess(samples).nll < 8


@pytest.mark.parametrize(("family", "millions"), [("glow", 44), ("pixelcnn", 7)])
def test_paper_presets_have_the_paper_size(family, millions):
    model = build(family, PRESETS[family]["paper"].size)
    assert round(sum(parameter.numel() for parameter in model.parameters()) / 1e6) == millions
