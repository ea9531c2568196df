"""One calibrated score from all of a frame's statistics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Surprise:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = arrays

    @classmethod
    def fit(cls, rows: Floats) -> Surprise:
        centre, spread = rows.mean(0), rows.std(0) + 0.02
        standard = (rows - centre) / spread
        values, axes = np.linalg.eigh(standard.T @ standard / len(rows))
        whitening = axes / np.sqrt(values + 0.05) / spread[:, None]
        distances = np.sort(np.linalg.norm((rows - centre) @ whitening, axis=1))
        return cls({"centre": centre, "whitening": whitening, "distances": distances})

    def __call__(self, rows: Floats) -> Floats:
        distance = np.linalg.norm((rows - self.arrays["centre"]) @ self.arrays["whitening"], axis=1)
        known = self.arrays["distances"]
        levels = -np.log10(1 - np.arange(len(known)) / len(known))
        beyond = np.log1p(np.maximum(distance / (known[-1] + 1) - 1, 0))
        return np.asarray(np.interp(distance, known, levels) + 2 * beyond)
