"""From a measure of oddness to −log₁₀ of how often a normal frame is at least that odd."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_KNOTS = 41
_FEWEST_ABOVE = 10
"""A quantile is believed only if so many independent frames lie above it."""
_BEND = 8.0
"""How many levels past the last knot the line has bent into a logarithm."""


class Tail(NamedTuple):
    """Quantiles as far as the sample can tell them, then an exponential tail that flattens."""

    knots: Floats
    levels: Floats
    slope: Floats
    """Oddness a level, past the last knot."""

    @classmethod
    def fit(cls, oddness: Floats, effective: float, least_slope: float) -> Tail:
        """`oddness` is worth `effective` independent values. A level takes at least `least_slope` of it.

        That keeps differences too small to matter from being ranked as rare, however alike the sample is.
        """
        top = math.log10(max(effective / _FEWEST_ABOVE, 2))
        levels = np.linspace(0, top, _KNOTS)
        ramp = least_slope * levels
        knots = np.maximum.accumulate(np.quantile(oddness, 1 - 10**-levels) - ramp) + ramp
        share = min(0.5, 5 * _FEWEST_ABOVE / effective)
        threshold = np.quantile(oddness, 1 - share)
        excess = np.maximum(oddness - threshold, 0).mean() / share
        # One standard error wider: an estimate that is too steep pages somebody.
        slope = math.log(10) * excess * (1 + 1 / math.sqrt(share * effective))
        return cls(knots, levels, np.array(max(slope, least_slope)))

    def __call__(self, oddness: Floats) -> Floats:
        beyond = np.maximum(oddness - self.knots[-1], 0) / self.slope
        return np.asarray(np.interp(oddness, self.knots, self.levels) + _BEND * np.arcsinh(beyond / _BEND))
