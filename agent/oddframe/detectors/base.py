"""What every detector does: fit, score, perhaps draw a map, save and load."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.budget import Budget
from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.likelihood.readings import Readings
from oddframe.detectors.population import Content
from oddframe.detectors.surprise.combination import Term
from oddframe.detectors.surprise.holdout import Split
from oddframe.detectors.surprise.tail import Floats
from oddframe.imaging.prepared import Prepared
from oddframe.kinds import KINDS, Kind
from oddframe_models.inference import Runner

Arrays = Mapping[str, NDArray[Any]]


@dataclass
class Training:
    """Normal frames in time order, and the means to learn from them."""

    frames: Sequence[Prepared]
    kind: Kind
    split: Split
    judged: NDArray[np.intp]
    """The indices of the frames that calibrate surprise, most useful first."""
    complete: NDArray[np.bool_]
    """The frames that every detector can judge. A detector clears those that it had no time for."""
    budget: Budget
    seed: int
    device: torch.device
    backbone: Backbone | None
    report: Callable[[str, float], None]
    generator: torch.Generator
    content: Content | None = None
    """Set by the detector that gives codes."""

    @property
    def sequential(self) -> bool:
        return KINDS[self.kind].sequential


class Batch(NamedTuple):
    """Frames, and what the likelihood model made of them."""

    frames: Sequence[Prepared]
    readings: Readings
    runner: Runner


@dataclass
class Output:
    """Each array has a value for each frame, which is NaN where it was not measured."""

    channels: Mapping[str, NDArray[np.floating]] = field(default_factory=dict)
    oddness: Floats | None = None
    """Higher is odder. Only a detector with a `term` gives it."""
    codes: Mapping[int, bytes] = field(default_factory=dict)
    """`Score.code`, by the frame's place."""


class Detector:
    """Its state is its attributes that are tensors, unless it overrides `save` and `load`."""

    term: ClassVar[Term | None] = None
    """How its oddness counts in surprise."""
    reads_detail: ClassVar[bool] = False
    pretrained: ClassVar[bool] = False
    """Whether it needs a backbone. Its oddness is NaN for a frame that has no large view."""
    threaded: ClassVar[bool] = False
    """Whether its scoring is heavy enough to gain from several threads."""

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Runs before the likelihood model is trained. None leaves the detector out of the baseline."""
        return cls()

    def calibrate(self, training: Training, batch: Batch) -> Output | None:
        """Runs after it, on the frames of `training.judged`. None leaves the detector out.

        Oddness is of the held-out ones alone, each judged by a fit that has not seen it.
        """
        return Output()

    def normal_channels(self, frames: Sequence[Prepared]) -> Mapping[str, NDArray[np.floating]]:
        """Its channels over normal frames in time order, from which `drift` places their limits."""
        return {}

    def score(self, batch: Batch) -> Output:
        return Output()

    @classmethod
    def score_each(cls, turns: Sequence[tuple[Self, Batch]]) -> list[Output]:
        """Override it where several baselines can share a pass."""
        return [detector.score(batch) for detector, batch in turns]

    def map(self, frames: Sequence[Prepared], runner: Runner) -> NDArray[np.uint8] | None:
        """(N, 32, 32) where each frame is odd, on one scale for all frames."""
        return None

    def save(self) -> Arrays:
        return arrays({name: value for name, value in vars(self).items() if isinstance(value, Tensor)})

    @classmethod
    def load(cls, saved: Arrays, backbone: Backbone | None, device: torch.device) -> Self:
        detector = cls()
        vars(detector).update({name: torch.tensor(array) for name, array in saved.items()})
        return detector


def arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
