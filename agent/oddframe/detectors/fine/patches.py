"""The odd patches of parts that were marked fine, which join the bank of good ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

_MOST_OF_A_PART, _MOST_PATCHES = 72, 3000
_NEARER = 0.85
"""A few examples cover a variation less densely than the bank covers good parts. So a patch is theirs too if its
distance from them is this share of that from the bank."""
_LEFT_OVER = 0.5
"""By how much the other odd patches may pass `calm`, in all and as a share of it."""


class Strays(NamedTuple):
    """A part's patches that are further from the bank than those of good parts go."""

    features: NDArray[np.float32]
    distances: NDArray[np.float32]
    calm: float

    def to_bytes(self) -> bytes:
        """Only directions count, so a byte for each feature will do."""
        order = np.argsort(-self.distances)
        kept = self.features[order[:: -(-len(order) // _MOST_OF_A_PART)]]
        return save({"patches": np.rint(kept * 127 / np.abs(kept).max(1, keepdims=True)).astype(np.int8)})


class FinePatches:
    def __init__(self, examples: Sequence[bytes]) -> None:
        """The newest first."""
        bank = np.concatenate([load(each)["patches"] for each in examples])[:_MOST_PATCHES].astype(np.float32)
        self._bank = bank / np.linalg.norm(bank, axis=1, keepdims=True)

    def explain(self, strays: Strays) -> bool:
        """Patch by patch, so a part that has both the variation and a defect stays odd."""
        distances = strays.distances
        known = 1 - (strays.features @ self._bank.T).max(1) < np.maximum(strays.calm, _NEARER * distances)
        return bool(known[distances.argmax()] and (distances[~known] / strays.calm - 1).sum() < _LEFT_OVER)
