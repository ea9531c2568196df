"""How fast each family scores, against the same weights in eager float32.

The models are barely trained, which does not change their speed. How far the fast path moves S does depend on
training, so `benchmarks.paper` measures that.
"""

import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import click
import numpy as np
import torch

from benchmarks.tables import markdown
from oddframe_models import pixelcnn
from oddframe_models.density import Density
from oddframe_models.families import PRESETS, build
from oddframe_models.inference import Runner, pick_device
from oddframe_models.schedule import Schedule
from oddframe_models.training import train
from tests.support.data import image_set

_MODELS = {"local": "default", "glow": "paper", "pixelcnn": "paper"}


@torch.inference_mode()
def eager(model: Density, views: np.ndarray, device: torch.device, *, tf32: bool = False) -> torch.Tensor:
    """The plain way to score. `model` must be on `device`."""
    chunks = torch.from_numpy(views).permute(0, 3, 1, 2).split(512 if device.type == "cuda" else 8)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=tf32):
        return torch.cat([model.assess(chunk.to(device)).nll for chunk in chunks]).cpu()


def _rates(ways: dict[str, Callable[[np.ndarray], Any]], views: np.ndarray, rounds: int, cuda: bool) -> dict:
    """The ways take turns, so that a busy machine slows them alike."""
    clock = time.perf_counter if cuda else time.process_time
    spent: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, score in ways.items():
            began = clock()
            score(views)
            spent[name].append(clock() - began)
    return {name: len(views) / float(np.median(times[1:])) for name, times in spent.items()}


def _measure(family: str, device: torch.device, rounds: int) -> list[dict]:
    cuda, small = device.type == "cuda", family == "local"
    views = image_set("cifar10_test")
    images = torch.from_numpy(views).permute(0, 3, 1, 2)
    torch.manual_seed(0)
    model = build(family, PRESETS[family][_MODELS[family]].size)
    schedule = Schedule(batch=16, rate=5e-4, steps=50) if cuda or small else Schedule(8, 1e-6, 1)
    train(model, images[4:], images[:4], schedule, device=device)

    began = time.perf_counter()
    runner = Runner(model, device)
    runner(views[:1])
    start_up = time.perf_counter() - began
    reference = build(family, model.size).to(device).eval()
    reference.load_state_dict(model.state_dict())
    ways = {"fast": runner, "eager": lambda batch: eager(reference, batch, device)}
    if cuda:
        ways["stock"] = lambda batch: eager(reference, batch, device, tf32=True)
    elif family == "pixelcnn":
        ways["stock"] = mock.patch.object(pixelcnn, "elu", torch.nn.functional.elu)(ways["eager"])

    rows = []
    for count in [32, 16_384 if small else 2048] if cuda else [512 if small else 16]:
        batch = np.resize(views, (count, 32, 32, 3))
        rates = _rates(ways, batch, rounds, cuda)
        rows.append(
            {
                "Model": f"{family} `{_MODELS[family]}`",
                "Views a call": count,
                "Eager float32": f"{rates['eager']:,.1f}",
                "With TF32" if cuda else "With torch's ELU": f"{rates['stock']:,.1f}"
                if "stock" in rates
                else "–",
                "Fast path": f"{rates['fast']:,.1f}",
                "Ratio to float32": f"{rates['fast'] / rates['eager']:.2f}",
                "Start-up, s": f"{start_up:.2f}",
            }
        )
    return rows


@click.command(help=__doc__)
@click.option("--device", default="auto")
@click.option("--model", "families", type=click.Choice(list(_MODELS)), multiple=True, default=list(_MODELS))
@click.option("--rounds", default=3)
def main(device: str, families: tuple[str, ...], rounds: int) -> None:
    where = pick_device(device)
    if where.type == "cuda":
        print(f"Views a second on one {torch.cuda.get_device_name(where)}, from host memory to host memory\n")
    else:
        torch.set_num_threads(1)
        print("Views a CPU-second, on one thread\n")
    print(markdown([row for family in families for row in _measure(family, where, rounds)]))


if __name__ == "__main__":
    main()
