import dataclasses
import itertools

import pytest
import torch

from oddframe_models import training
from oddframe_models.errors import Diverged, ModelError
from oddframe_models.schedule import PAPER, Course, Schedule
from oddframe_models.training import train
from tests.support.models import fresh_model, smooth_images

IMAGES, HELD_OUT = smooth_images(24), smooth_images(8, seed=1)
SCHEDULE = Schedule(batch=4, rate=5e-3, steps=16, clip=1.0)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves a second whenever it is read."""
    seconds = itertools.count()
    monkeypatch.setattr(training, "time", type("Clock", (), {"monotonic": lambda: float(next(seconds))}))


def trained(family="glow", schedule=SCHEDULE, images=IMAGES, **options):
    model = fresh_model(family)
    return model, train(model, images, HELD_OUT, schedule, **options)


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def mirror_some(images, generator):
    return torch.where(torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5, images.flip(3), images)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["local", "glow", "pixelcnn"])
def test_training_lowers_the_held_out_loss(family, device):
    _, barely = trained(family, dataclasses.replace(SCHEDULE, steps=1), device=device)
    model, result = trained(family, dataclasses.replace(SCHEDULE, steps=30), device=device)
    assert result.held_out_bits < barely.held_out_bits - 0.05
    assert result.held_out_bits == pytest.approx(model.assess(HELD_OUT).nll.mean().item(), abs=5e-3)
    assert (result.steps, result.epochs) == (30, 5)


def test_seed_repeats_a_run_under_any_ceiling_that_it_does_not_meet():
    model, _ = trained(seed=3)
    assert same_weights(model, trained(seed=3, seconds=3600)[0])
    assert not same_weights(model, trained(seed=4)[0])


def test_ceiling_compresses_the_schedule_instead_of_cutting_it(ticking):
    shares = []
    endless = dataclasses.replace(SCHEDULE, steps=10**6)
    _, result = trained("local", endless, seconds=100, progress=lambda share, _: shares.append(share))
    assert 90 < result.seconds <= 102
    assert shares[-1] == 1
    assert max(after - before for before, after in itertools.pairwise(shares)) < 0.25


def test_ceiling_that_has_already_passed_still_gives_a_model():
    _, result = trained(seconds=1e-9)
    assert result.steps == 1
    assert result.held_out_bits < 20


def test_best_weights_are_kept_when_later_ones_are_worse():
    flat = torch.full_like(IMAGES, 128)
    model, result = trained("local", dataclasses.replace(SCHEDULE, steps=80, rate=3e-2), images=flat)
    assert result.held_out_bits == pytest.approx(model.assess(HELD_OUT).nll.mean().item(), abs=1e-4)
    overfitted = fresh_model("local")
    train(overfitted, flat, flat[:8], dataclasses.replace(SCHEDULE, steps=80, rate=3e-2))
    assert result.held_out_bits < overfitted.assess(HELD_OUT).nll.mean() - 0.1


def test_plateau_divides_by_five_after_five_stale_epochs_and_stops_below_a_hundredth():
    course, rates = Course(), []
    while course.share < 1:
        rates.append(course.rate(PAPER))
        course.record(PAPER, 3.0)
    assert rates == pytest.approx([1e-4] * 6 + [2e-5] * 5 + [4e-6] * 5)


def test_plateau_run_ends_by_itself():
    _, result = trained("local", dataclasses.replace(PAPER, batch=12, rate=0.0))
    assert result.epochs == 16


def test_loss_that_is_not_finite_is_an_error():
    with pytest.raises(Diverged, match="diverged at step"):
        trained(schedule=dataclasses.replace(SCHEDULE, rate=1e6, clip=None))


@pytest.mark.parametrize("device", DEVICES)
def test_interrupted_run_resumes_to_the_same_weights(tmp_path, ticking, monkeypatch, device):
    def interrupt(share, _):
        if share > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_SECONDS_BETWEEN_SAVES", 5)
    options, shares = {"augment": mirror_some, "device": device}, []
    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint=tmp_path / "run", progress=interrupt, **options)
    resumed, result = trained(checkpoint=tmp_path / "run", progress=lambda s, _: shares.append(s), **options)
    unbroken, expected = trained(**options)
    assert shares[0] > 0.3
    assert result.held_out_bits == pytest.approx(expected.held_out_bits, abs=0.01)
    assert device == "cuda" or same_weights(resumed, unbroken)


@pytest.mark.parametrize(
    ("other", "named"),
    [({"seed": 1}, "seed"), ({"images": IMAGES[1:]}, "images"), ({"family": "glow"}, "model")],
)
def test_checkpoint_of_another_run_is_refused(tmp_path, other, named):
    options = {"family": "local", "checkpoint": tmp_path / "run"}
    trained(**options)
    with pytest.raises(ModelError, match=f"another run .different {named}"):
        trained(**options | other)


def test_file_that_is_no_checkpoint_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ModelError, match="not a readable checkpoint"):
        trained(checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_unwritable_checkpoint_fails_before_training(tmp_path):
    with pytest.raises(ModelError, match="cannot write"):
        trained(checkpoint=tmp_path / "missing" / "run", progress=lambda *_: pytest.fail("it trained"))
