"""Trains the likelihood model on frames."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Generator, Tensor

from oddframe.detectors.likelihood.readings import Reader, channels_first, read
from oddframe.detectors.threads import few_threads
from oddframe.errors import FitError
from oddframe.imaging.prepared import Prepared
from oddframe_models.errors import ModelError
from oddframe_models.families import PRESETS, build
from oddframe_models.inference import Runner, pick_device
from oddframe_models.training import Training, train

_MOVED = 5 / 8
_MEMORABLE = 2000
"""A model can learn fewer images than this by heart, even unrelated ones."""
_LOCAL_EPOCHS, _LARGE_EPOCHS, _FEWEST_STEPS = 7, 150, 400
_BRIEF_STEPS = 250
"""On one camera's frames, the local model is then most of a bit/dim ahead of the compressors."""


def check_choice(family: str, preset: str, device: str) -> torch.device:
    if family not in PRESETS:
        raise FitError(f"there is no model {family!r}; choose from {', '.join(PRESETS)}")
    if preset not in PRESETS[family]:
        raise FitError(f"{family} has no preset {preset!r}; choose from {', '.join(PRESETS[family])}")
    try:
        return pick_device(device)
    except ModelError as error:
        raise FitError(str(error)) from error


class Trainer:
    """One model learns both views. A model for each fits a little better, and tells faults no better."""

    def __init__(self, family: str, preset: str, seed: int, device: str, *, brief: bool = False) -> None:
        self._brief = brief and (family, preset) == ("local", "default")
        self.device = check_choice(family, preset, device)
        self.preset, self.seed, self._preset = preset, seed, PRESETS[family][preset]
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.model = build(family, self._preset.size)

    def pace(self, frames: Sequence[Prepared]) -> float:
        """Seconds that the model takes to read a frame."""
        runner, probe = Runner(self.model, self.device), frames[: 256 if self.device.type == "cuda" else 8]
        with few_threads(self.model.family):
            read([Reader(runner)] * len(probe), probe)  # The first call pays for setting up.
            began = time.monotonic()
            read([Reader(runner)] * len(probe), probe)
        return max(time.monotonic() - began, 1e-6) / len(probe)

    def train(
        self,
        shown: Sequence[Prepared],
        held_out: Sequence[Prepared],
        *,
        sequential: bool,
        seconds: float | None,
        checkpoint: Path | None,
        progress: Callable[[float, float], None] | None,
    ) -> Training:
        images, schedule, family = _views(shown), self._preset.schedule, self.model.family
        if schedule.shape == "one_cycle":
            epochs = _LOCAL_EPOCHS if family == "local" else _LARGE_EPOCHS
            enough = max(epochs * len(images) // schedule.batch, _FEWEST_STEPS)
            schedule = dataclasses.replace(
                schedule, steps=_BRIEF_STEPS if self._brief else min(schedule.steps, enough)
            )
        with few_threads(family):
            return train(
                self.model,
                images,
                _views(held_out),
                schedule,
                seconds=seconds,
                seed=self.seed,
                device=self.device,
                augment=translate if sequential or len(shown) < _MEMORABLE else None,
                checkpoint=checkpoint,
                progress=progress,
            )


def translate(images: Tensor, generator: Generator) -> Tensor:
    """Shift some of the images by a random offset, mirrored at the edges.

    A model that has learnt a short clip by heart does worse than a compressor on its camera's later frames.
    """
    count, _, side, _ = images.shape
    offsets = torch.randint(-side // 2, side // 2 + 1, (2, count, 1), generator=generator)
    offsets *= torch.rand(count, 1, generator=generator) < _MOVED
    last = side - 1
    rows, columns = last - (last - (torch.arange(side) + offsets).abs()).abs()
    return images.take_along_dim(rows[:, None, :, None], 2).take_along_dim(columns[:, None, None, :], 3)


def _views(frames: Sequence[Prepared]) -> Tensor:
    return channels_first(
        [view for frame in frames for view in (frame.scene, frame.detail) if view is not None]
    )
