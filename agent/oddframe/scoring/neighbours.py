"""How far an image's pretrained features are from those of the nearest normal images."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

_NEAREST = 3


class Neighbours(NamedTuple):
    centre: Tensor
    directions: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> Neighbours:
        centre = features.mean(0)
        return cls(centre, functional.normalize(features - centre))

    def __call__(self, features: Tensor) -> Tensor:
        cosines = functional.normalize(features - self.centre) @ self.directions.T
        return 1 - cosines.topk(_NEAREST).values.mean(1)
