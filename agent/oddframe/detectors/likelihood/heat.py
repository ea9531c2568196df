"""Where in a frame the model spent more bits, or fewer, than it does there on normal frames."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from oddframe.detectors.base import Batch, Detector, Output, Training
from oddframe.detectors.surprise.combination import Term
from oddframe.imaging.prepared import SIDE, Prepared
from oddframe_models.inference import Runner

FRAMES = 300
"""The most that it learns from."""
_LEAST_SPREAD = 0.15
"""Bits per dimension, so that a place which never varied does not glow at the least change."""
_CALM = 0.99
"""The share of a normal frame's pixels that stay dark."""


class Heat(Detector):
    def calibrate(self, training: Training, batch: Batch) -> Output:
        held = [training.frames[i] for i in training.judged if training.split.held[i] & training.complete[i]]
        bits = _bits(held[:: len(held) // FRAMES + 1], batch.runner)
        self.usual = bits.median(0).values
        distances = (bits - self.usual).abs()
        spread = distances.square().mean(0).sqrt() + _LEAST_SPREAD
        self.margin = spread * (distances / spread).quantile(_CALM).clamp(min=2)
        return Output()

    def map(self, frames: Sequence[Prepared], runner: Runner) -> NDArray[np.uint8]:
        """0 within the normal margin, and 255 from three times as far."""
        distances = (_bits(frames, runner) - self.usual).abs() / self.margin
        return ((distances - 1) / 2).nan_to_num(1).clamp(0, 1).mul(255).round().byte().numpy()


class Peak(Detector):
    """A part's worst place by the same measure. A small flaw hardly moves the sum over the whole frame."""

    term = Term("place", 0.15)

    def calibrate(self, training: Training, batch: Batch) -> Output:
        shown = np.flatnonzero(~training.split.held)
        bits = _bits([training.frames[index] for index in shown[:: len(shown) // FRAMES + 1]], batch.runner)
        self.usual = bits.median(0).values
        self.spread = (bits - self.usual).square().mean(0).sqrt() + _LEAST_SPREAD
        held = [training.frames[index] for index in training.judged if training.split.held[index]]
        return self.score(batch._replace(frames=held))

    def score(self, batch: Batch) -> Output:
        distances = (_bits(batch.frames, batch.runner) - self.usual).abs() / self.spread
        return Output(oddness=distances.amax((1, 2)).clamp(min=1e-3).log().double().numpy())


def _bits(frames: Sequence[Prepared], runner: Runner) -> Tensor:
    """What the model spends on each pixel of the scenes, smoothed."""
    scenes = np.array([frame.scene for frame in frames], np.uint8).reshape(-1, SIDE, SIDE, 3)
    return functional.avg_pool2d(runner(scenes).pixel_bits[:, None], 3, 1, 1, count_include_pad=False)[:, 0]
