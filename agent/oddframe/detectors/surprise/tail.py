"""From a measure of oddness to its level: −log₁₀ of how often a normal frame is at least that odd."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_KNOTS = 49
_LEAST_RISE = 0.2
"""Of the prior's slope. It keeps ties, and differences too small to matter, from being ranked as rare."""
_BEND = 8.0
"""How many levels past the last knot the line has bent into a logarithm."""


class Prior(NamedTuple):
    """What is assumed of a measure where the sample cannot tell."""

    slope: float
    """Oddness a level, in the far tail."""
    head: float | None = None
    """If given, level L is never reached below head·(1 − 10⁻ᴸ) + slope·L, whatever the sample says."""


class Tail(NamedTuple):
    """The sample's own quantiles up to its largest value, then an exponential tail that flattens."""

    knots: Floats
    levels: Floats
    slope: Floats

    @classmethod
    def fit(cls, oddness: Floats, prior: Prior) -> Tail:
        oddness = oddness[~np.isnan(oddness)]
        # A new value passes the k-th largest of n with probability k / (n + 1) on average. Taking it for
        # (k + 1) / (n + 2) makes a small sample err towards calm.
        count = len(oddness)
        levels = np.linspace(0, math.log10((count + 2) / 2), _KNOTS)
        ranks = 10**-levels * (count + 2) - 1
        knots = np.interp(ranks, np.arange(1, count + 1), np.sort(oddness)[::-1])
        if prior.head is not None:
            knots = np.maximum(knots, prior.head * (1 - 10**-levels) + prior.slope * levels)
        ramp = _LEAST_RISE * prior.slope * levels
        # The smaller the sample, the further its largest value may fall short.
        slope = prior.slope * (1 + 2 / math.sqrt(count))
        return cls(np.maximum.accumulate(knots - ramp) + ramp, levels, np.array(slope))

    def __call__(self, oddness: Floats) -> Floats:
        beyond = np.maximum(oddness - self.knots[-1], 0) / self.slope
        return np.asarray(np.interp(oddness, self.knots, self.levels) + _BEND * np.arcsinh(beyond / _BEND))
