"""Whether a picture is laid out like the normal ones, learnt by telling which way up they are.

To tell a normal image from its quarter turns, a network must learn where their edges and colours usually lie. It is
less sure of other content, which pixel statistics alone may not notice.
"""

from __future__ import annotations

from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oddframe.detectors.base import Batch, Detector, Output, Training
from oddframe.detectors.likelihood.readings import channels_first
from oddframe.detectors.surprise.combination import Term
from oddframe.detectors.threads import few_threads
from oddframe_models.density import SIDE
from oddframe_models.mixture import decorrelate

_CELLS = 8
_WIDTH = 128
_FEWEST_IMAGES, _MOST_IMAGES = 1500, 14_000
_LEAST_SECONDS, _BUDGET_SHARE = 40, 0.3
_BATCH, _MOST_STEPS, _EPOCHS = 256, 1500, 10
_RATE, _DECAY, _DROPOUT = 5e-3, 0.3, 0.2
_CHUNK = 32

_EDGE_CELLS = functional.adaptive_avg_pool1d(torch.eye(SIDE - 1), _CELLS)
_COLOUR_CELLS = functional.adaptive_avg_pool1d(torch.eye(SIDE), _CELLS)
_ANGLES = torch.arange(8) * torch.pi / 4
# From a gradient's (across, down, size) to how far it points within 45° of each of eight directions.
_DIRECTIONS = torch.stack([_ANGLES.cos(), _ANGLES.sin(), torch.full((8,), -(0.5**0.5))], 1)
_COLOUR_SPREADS = torch.tensor([64.0, 20.0, 20.0])[:, None, None]


class Upright(Detector):
    term = Term("layout", 2.3)

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if len(training.frames) < _FEWEST_IMAGES or training.budget.left < _LEAST_SECONDS:
            return None
        training.report("learning the layout", 0.0)
        with few_threads("local"):
            return cls()._train(training)

    def _train(self, training: Training) -> Self:
        generator, budget = torch.Generator().manual_seed(training.seed), training.budget.part(_BUDGET_SHARE)
        shown = np.flatnonzero(~training.split.held)
        chosen = torch.randperm(len(shown), generator=generator)[:_MOST_IMAGES]
        images = channels_first([training.frames[index].scene for index in shown[chosen.numpy()]])
        layouts = torch.cat([_layouts(images.rot90(turn, (2, 3))) for turn in range(4)])
        turns = torch.arange(4).repeat_interleave(len(images))
        shapes = (_WIDTH, layouts.shape[1]), (_WIDTH,), (4, _WIDTH), (4,)
        network = [(0.03 * torch.randn(shape, generator=generator)).requires_grad_() for shape in shapes]
        self.first, self.first_bias, self.last, self.last_bias = network
        optimiser = torch.optim.AdamW(network, weight_decay=_DECAY, fused=True)
        steps = min(_MOST_STEPS, _EPOCHS * len(layouts) // _BATCH)
        for step in range(steps):
            if not budget.left:
                break
            optimiser.param_groups[0]["lr"] = _RATE * min(10 * (step + 1) / steps, 1 - step / steps)
            rows = torch.randint(len(layouts), (_BATCH,), generator=generator)
            # One mask for the batch, since drawing one a row costs more than the step.
            kept = (torch.rand(layouts.shape[1], generator=generator) > _DROPOUT) / (1 - _DROPOUT)
            optimiser.zero_grad()
            loss = functional.cross_entropy(self._logits(layouts[rows] * kept), turns[rows])
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        self.first, self.first_bias, self.last, self.last_bias = (weight.detach() for weight in network)
        return self

    def calibrate(self, training: Training, batch: Batch) -> Output:
        held = [training.frames[index] for index in training.judged if training.split.held[index]]
        return self.score(batch._replace(frames=held))

    def score(self, batch: Batch) -> Output:
        """The log odds that each image has been turned."""
        logits = self._logits(_layouts(channels_first([frame.scene for frame in batch.frames])))
        return Output(oddness=(logits[:, 1:].logsumexp(1) - logits[:, 0]).double().numpy())

    def _logits(self, layouts: Tensor) -> Tensor:
        hidden = functional.linear(layouts, self.first, self.first_bias).relu()
        return functional.linear(hidden, self.last, self.last_bias)


def _layouts(images: Tensor) -> Tensor:
    return torch.cat([_layout(chunk.contiguous().float()) for chunk in torch.split(images, _CHUNK)])


def _layout(pixels: Tensor) -> Tensor:
    """For each cell of a grid: its edges by direction, and its colour, both relative to the whole image's."""
    grey = pixels.mean(1)
    falling, rising = grey[:, 1:, 1:] - grey[:, :-1, :-1], grey[:, :-1, 1:] - grey[:, 1:, :-1]
    gradients = torch.stack([falling, rising, (falling.square() + rising.square()).sqrt_()], 1)
    edges = (_DIRECTIONS @ gradients.flatten(2)).relu_().view(-1, 8, SIDE - 1, SIDE - 1)
    edges = _EDGE_CELLS.T @ (edges @ _EDGE_CELLS)
    edges = (edges / (edges.mean((1, 2, 3), keepdim=True) + 0.1) + 0.01).sqrt() - 0.8
    colours = decorrelate(_COLOUR_CELLS.T @ (pixels @ _COLOUR_CELLS))
    colours = (colours - colours.mean((2, 3), keepdim=True)) / _COLOUR_SPREADS
    return torch.cat([edges, colours], 1).flatten(1)
