"""The one trainer of every family."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor

from oddframe_models.checkpoint import Checkpoint
from oddframe_models.density import Density
from oddframe_models.errors import Diverged
from oddframe_models.schedule import Course, Schedule
from oddframe_models.stepper import Stepper

Augment = Callable[[Tensor, Generator], Tensor]

_ONE_CYCLE_CHECKS = 8
_CHECK_SHARE = 0.01
"""What one held-out check may cost, of the images that the run shows and of its time."""
_CHECK_BATCH = 32
_AUGMENT_AT_ONCE = 512
_SECONDS_BETWEEN_SAVES = 60.0
_SECONDS_BETWEEN_REPORTS = 0.25


@dataclass(frozen=True)
class Training:
    steps: int
    epochs: float
    seconds: float
    held_out_bits: float
    """Of the weights that were kept, on as many of the held-out images as the run could afford."""


def train(
    model: Density,
    images: Tensor,
    held_out: Tensor,
    schedule: Schedule,
    *,
    seconds: float | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    augment: Augment | None = None,
    checkpoint: Path | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Training:
    """Train `model` in place, and leave it on the CPU with the weights that did best on `held_out`.

    A run is `schedule.steps` long, so a seed repeats it. Where that would take more than `seconds`, the schedule
    is compressed to end in time. A `checkpoint` that exists is resumed. `progress` is given the share done and
    the recent bits per dimension.
    """
    began, device = time.monotonic(), torch.device(device)
    file = Checkpoint(checkpoint, model, schedule, seed, images, held_out) if checkpoint else None
    run = _Run(model, images, held_out, schedule, seed, device, augment, file)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        course = run.finish(began, math.inf if seconds is None else seconds, progress)
    return Training(course.step, course.step * run.batch / len(images), course.seconds, course.best_bits)


class _Run:
    def __init__(
        self,
        model: Density,
        images: Tensor,
        held_out: Tensor,
        schedule: Schedule,
        seed: int,
        device: torch.device,
        augment: Augment | None,
        file: Checkpoint | None,
    ) -> None:
        self.model, self.images, self.schedule, self.device = model.train(), images, schedule, device
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.seed, self.augment, self.file = seed, augment, file
        self.held_out = held_out[torch.randperm(len(held_out), generator=self._generator(0))]
        self.batch = min(schedule.batch, len(images))
        self.epoch_steps = len(images) // self.batch
        self.stepper = Stepper(model, schedule, device)
        self.course = Course()
        self.best: dict[str, Tensor] = {}
        if file and (saved := file.load()):
            self.course, groups = saved
            model.load_state_dict(groups["weights"])
            self.stepper.restore(groups["optimiser"])
            self.best = groups.get("best", {})
        else:
            model.start_from(next(self._batches()).to(device))
            self._save()  # A path that cannot be written should fail now, not after an hour.

    def finish(self, began: float, seconds: float, progress: Callable[[float, float], None] | None) -> Course:
        course, batches = self.course, self._batches()
        last = saved = reported = time.monotonic()
        earlier_seconds, paces, recent = course.seconds, [], []
        while course.share < 1:
            self._seed_noise()
            bits = self.stepper(next(batches), course.rate(self.schedule))
            if not math.isfinite(bits):
                raise Diverged(
                    f"training {self.model.family} diverged at step {course.step + 1} (the loss is {bits}); "
                    "try another seed or a smaller preset"
                )
            now, share_before = time.monotonic(), course.share
            paces.append(now - last)
            recent.append(bits)
            time_left = seconds * (1 - _CHECK_SHARE) - (now - began)
            course.advance(self.schedule, _affordable_steps(paces, time_left))
            course.seconds = earlier_seconds + now - began
            if self._check_is_due(share_before):
                self._check(seconds * _CHECK_SHARE)
            if course.share == 1 or now - saved > _SECONDS_BETWEEN_SAVES:
                self._save()
                saved = now
            if progress and (course.share == 1 or now - reported > _SECONDS_BETWEEN_REPORTS):
                progress(course.share, sum(recent) / len(recent))
                reported, recent = now, []
            last = time.monotonic()
        self.model.load_state_dict(self.best)
        self.model.zero_grad()
        self.model.eval().to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        return course

    def _generator(self, *place: int) -> Generator:
        """Each draw is seeded by its place in the run, so a resumed run draws what an unbroken one would."""
        entropy = np.random.SeedSequence([self.seed % 2**64, *place]).generate_state(1)
        return Generator().manual_seed(int(entropy[0]))

    def _seed_noise(self) -> None:
        index = next(self.model.parameters()).device.index
        generator = torch.default_generator if index is None else torch.cuda.default_generators[index]
        generator.manual_seed((self.seed * 1_000_003 + self.course.step) % 2**63)

    def _batches(self) -> Iterator[Tensor]:
        first_epoch, skip = divmod(self.course.step, self.epoch_steps)
        chunk_size = self.batch * math.ceil(_AUGMENT_AT_ONCE / self.batch)
        for epoch in itertools.count(first_epoch):
            generator = self._generator(1, epoch)
            order = torch.randperm(len(self.images), generator=generator)[: self.epoch_steps * self.batch]
            chunks = (self.images[rows] for rows in torch.split(order, chunk_size))
            shown = (self.augment(chunk, generator) if self.augment else chunk for chunk in chunks)
            batches = (batch for chunk in shown for batch in torch.split(chunk, self.batch))
            yield from itertools.islice(batches, skip, None)
            skip = 0

    def _check_is_due(self, share_before: float) -> bool:
        if self.schedule.shape == "plateau":
            return self.course.step % self.epoch_steps == 0 or self.course.share == 1
        return int(self.course.share * _ONE_CYCLE_CHECKS) > int(share_before * _ONE_CYCLE_CHECKS)

    @torch.no_grad()
    def _check(self, seconds: float) -> None:
        """Every check scores the same images, as many as the first could afford."""
        course, deadline = self.course, time.monotonic() + seconds
        wanted = course.judged or max(_CHECK_BATCH, int(self.schedule.steps * self.batch * _CHECK_SHARE))
        chunk_size = _CHECK_BATCH * (8 if self.device.type == "cuda" else 1)
        total, count = 0.0, 0
        self.model.eval()
        for chunk in torch.split(self.held_out[:wanted], chunk_size):
            total += float(self.model.assess(chunk.to(self.device)).nll.sum())
            count += len(chunk)
            if course.judged is None and time.monotonic() > deadline:
                break
        self.model.train()
        course.judged = count
        if course.record(self.schedule, total / count):
            self.best = {name: value.clone() for name, value in self.model.state_dict().items()}
        elif course.share == 1 and not self.best:
            raise Diverged(f"{self.model.family} gives held-out images no finite score; try another seed")

    def _save(self) -> None:
        if self.file:
            groups = {
                "weights": self.model.state_dict(),
                "optimiser": self.stepper.state(),
                "best": self.best,
            }
            self.file.save(self.course, groups)


def _affordable_steps(paces: list[float], time_left: float) -> float:
    """The first steps pay for start-up, and must not shorten a run that has time enough."""
    if time_left <= 0:
        return 0.0
    del paces[:-25]
    return time_left / max(sorted(paces)[len(paces) // 2], 1e-9) if len(paces) > 8 else math.inf
