"""Turns features into codes in which normal frames are centred on zero and spread about evenly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oddframe.detectors.population import SESSION_FRAMES, Content, clumping, decode, encode

_SHRINKAGE = 1.5
"""Added to each variance of the standardised features. A few hundred images estimate the small ones badly."""
_STEPS_A_SIGMA = 2.2
_LONGEST = 1.5
"""Times the usual length. No single image may weigh more than that."""
_FOLDS = 4
_FREEDOM = 4.0, 200.0
_SKEW_FROM = 3 * _FOLDS * SESSION_FRAMES
"""Fewer frames do not show the skew, which is then taken to be the worst."""


class Whitening(NamedTuple):
    middle: Tensor
    matrix: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> Whitening:
        middle, spread = features.mean(0), features.std(0)
        spread = spread + 0.1 * spread.mean() + 1e-9
        standard = (features - middle) / spread
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        matrix = axes / (variances + _SHRINKAGE).sqrt() @ axes.T
        matrix *= _STEPS_A_SIGMA / ((standard @ matrix).std() + 1e-9)
        return cls(middle, matrix / spread[:, None])

    def steps(self, features: Tensor) -> Tensor:
        steps = (features - self.middle) @ self.matrix
        return steps.renorm(2, 0, _LONGEST * _STEPS_A_SIGMA * len(self.middle) ** 0.5)

    def codes(self, features: Tensor) -> list[bytes]:
        return encode(self.steps(features).numpy())

    def describe(self, features: Tensor, turned: Sequence[Tensor]) -> Content:
        """`features` are in time order. Each fold is coded by a whitening that has not seen it, as later frames are."""
        block = min(SESSION_FRAMES, len(features) // (2 * _FOLDS))
        folds, moments = np.arange(len(features)) // block % _FOLDS, []
        coded = np.zeros(features.shape)
        for fold in range(_FOLDS):
            own = torch.from_numpy(folds == fold)
            codes = Whitening.fit(features[~own]).codes(features[own])
            coded[folds == fold] = rows = decode(b"".join(codes), len(codes))[:, : coded.shape[1]].astype(
                float
            )
            products, count = rows @ rows.T, len(rows)
            square = products.trace() / count
            # As in the test, frames of one session are not paired.
            blocks = np.arange(count) // block
            paired = (blocks[:, None] != blocks).astype(float)
            products *= paired
            second = np.square(products).sum() / paired.sum()
            third = (products @ products * products).sum() / max((paired @ paired * paired).sum(), 1)
            moments.append((square, second, third))
        square, second, third = np.mean(moments, axis=0) + 1e-9
        directions = torch.stack([self.steps(each).mean(0) for each in turned])
        directions *= _STEPS_A_SIGMA / (directions.std(1, keepdim=True) + 1e-9)
        return Content(
            frames=len(features),
            square=square,
            spread=second**0.5,
            freedom=np.clip(second**3 / third**2 if len(features) >= _SKEW_FROM else 0, *_FREEDOM),
            clumping=clumping(coded),
            turned=tuple(code.hex() for code in encode(directions.numpy())),
        )
