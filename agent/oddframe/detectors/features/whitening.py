"""Turns features into steps in which normal frames are centred on zero and spread about evenly."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

_SHRINKAGE = 1.5
"""Added to each variance of the standardised features. A few hundred images estimate the small ones badly."""
STEPS_A_SIGMA = 2.2
_LONGEST = 1.5
"""Times the usual length. No single image may weigh more than that."""


class Whitening(NamedTuple):
    middle: Tensor
    matrix: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> tuple[Whitening, Tensor]:
        """And each row's leverage: the share by which the fit has shrunk it, having seen it."""
        middle, spread = features.mean(0), features.std(0)
        spread = spread + 0.1 * spread.mean() + 1e-9
        standard = (features - middle) / spread
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        matrix = axes / (variances + _SHRINKAGE).sqrt() @ axes.T
        white = standard @ matrix
        matrix *= STEPS_A_SIGMA / (white.std() + 1e-9)
        return cls(middle, matrix / spread[:, None]), white.square().sum(1) / len(white)

    def steps(self, features: Tensor) -> Tensor:
        steps = (features - self.middle) @ self.matrix
        return steps.renorm(2, 0, _LONGEST * STEPS_A_SIGMA * len(self.middle) ** 0.5)
