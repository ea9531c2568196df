"""How far an image's pretrained features are from those of the nearest normal images."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

_NEAREST = 10
_SOFTNESS = 0.3
"""Of a feature's length. A fixed camera's frames all lie near their centre, where a direction is only noise."""


class Neighbours(NamedTuple):
    """Compares directions from the normal images' centre, which tell kinds apart better than positions do."""

    centre: Tensor
    softness: Tensor
    directions: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> Neighbours:
        centre, softness = features.mean(0), _SOFTNESS * features.norm(dim=1).mean() + 1e-6
        return cls(centre, softness, _directions(features - centre, softness))

    def __call__(self, features: Tensor) -> Tensor:
        """About one less the cosine."""
        distances = torch.cdist(_directions(features - self.centre, self.softness), self.directions)
        return distances.topk(_NEAREST, largest=False).values.square().mean(1) / 2


def _directions(offsets: Tensor, softness: Tensor) -> Tensor:
    return offsets / (offsets.square().sum(1, keepdim=True) + softness.square()).sqrt()
