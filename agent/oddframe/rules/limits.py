"""How far each channel may stray from a baseline.

A limit is the larger of a floor in physical units, under which no one would want a page, and of a multiple
of the channel's own variation. A short clip shows little of a camera's day, so the floors usually decide.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log, log10, sqrt

import numpy as np
from numpy.typing import NDArray

from oddframe.config.rules import Drift
from oddframe.rules.norms import Norms, Spread
from oddframe.rules.signals import COLUMN, MODEL_STATISTICS, Reading

# (channel, direction): floor. Drift keeps its state by position here.
FLOORS = {
    ("resized", +1): 0.5,
    ("brightness", -1): 0.36,
    ("brightness", +1): 0.31,
    ("contrast", -1): 0.5,
    ("contrast", +1): 0.5,
    ("saturation", -1): 0.6,
    ("saturation", +1): 0.7,
    ("sharpness", -1): 0.4,
    ("sharpness", +1): 0.4,
    ("blockiness", +1): 0.3,
    ("noise", +1): 0.9,
    ("warmth", -1): 0.1,
    ("warmth", +1): 0.1,
    ("tint", -1): 0.07,
    ("tint", +1): 0.07,
    ("colour", +1): 0.08,
    ("shift", +1): 0.012,
    ("flipped", +1): 0.25,
    ("changed", +1): 0.65,
    ("intact", -1): 0.75,  # of the usual share
    ("covered", +1): 0.1,
    ("blocked", +1): 0.16,
    ("s", +1): 1.0,
    ("detail_s", +1): 1.2,
    ("detail_complexity", +1): 1.5,
    ("detail_complexity", -1): 1.5,
    ("surprise", +1): inf,
}
SIDES = tuple(FLOORS)
_PHYSICAL = np.array([name not in MODEL_STATISTICS for name, _ in SIDES])
_DEFAULT = Drift()

_WANDER = 2.0
"""A camera's limit, in multiples of how far its baseline strayed for a stretch of frames."""
_EVIDENCE = 20.0
"""The log likelihood ratio at which a test on independent frames fires."""
_SPORADIC_FRAMES, _SPORADIC_GAP = 8, 30
"""A camera alerts on this many separate odd moments, if they come less than so many frames apart."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Tests:
    """One CUSUM for a sustained change on each of `SIDES`, then one for odd frames here and there on each.

    A test's level gains `up` with each frame past its limit, loses `down` with any other, and fires at 1.
    """

    columns: NDArray[np.intp]
    centre: Floats
    scale: Floats
    up: Floats
    down: Floats
    rest: Floats
    """A frame counts only if the one before it was under this, so that one long event counts once."""

    def ratios(self, readings: Reading) -> Floats:
        """0 at the baseline's median and 1 at the limit."""
        return (readings.take(self.columns, axis=-1) - self.centre) * self.scale


class Yardstick:
    """A baseline's norms, with the limits that follow from them."""

    def __init__(self, norms: Norms) -> None:
        self.norms = norms
        self._tests: dict[tuple[float, int], Tests] = {}

    def tests(self, rule: Drift) -> Tests:
        key = rule.sensitivity, rule.frames
        if key not in self._tests:
            rows = [self._test(side, rule, sporadic) for sporadic in (False, True) for side in SIDES]
            columns = np.array([COLUMN[name] for name, _ in SIDES] * 2)
            self._tests[key] = Tests(columns, *np.array(rows).T.copy())
        return self._tests[key]

    def is_crowded(self, reading: Reading) -> bool:
        """Whether more than usual stands before a fixed view. The model then scores that, not the camera."""
        return reading.item(COLUMN["changed"]) > self._usually_changed + 0.1

    def is_off_as_a_whole(self, reading: Reading) -> bool:
        """Whether the frame differs from normal in a way that nothing passing through it would explain."""
        ratios = self.tests(_DEFAULT).ratios(reading)[len(SIDES) :]
        flat = self.is_flat(reading.item(COLUMN["range"]), reading.item(COLUMN["noise"]))
        return flat or bool((ratios[_PHYSICAL] > 2).any())

    @cached_property
    def _usually_changed(self) -> float:
        return self.norms.spreads["changed"].at(0.5)

    def is_flat(self, span: float, noise: float) -> bool:
        """Static averages out to grey when the frame is shrunk, but it is not flat."""
        return span < self._flat_range and noise < 10

    @cached_property
    def _flat_range(self) -> float:
        """0 for a source that is often flat."""
        least = self.norms.spreads["range"].at(0.05)
        return min(least / 5, 8.0) if least >= 6 else 0.0

    @cached_property
    def normal_repeats(self) -> float:
        """How many repeated frames in a row say nothing."""
        longest = self.norms.longest_repeat
        if longest > self.norms.frames / 2:
            return inf
        # Past a doubled frame or two, it is a codec skipping a still scene until its next key frame.
        return max(4 * longest, 600) if longest > 8 else 2 * longest

    @cached_property
    def normal_s(self) -> tuple[float, float]:
        """For the scene and the detail view, the S that clean frames are not expected to reach."""

        def ceiling(spread: Spread | None) -> float:
            if spread is None:
                return inf
            return spread.at(0.999) + (0.15 if self.norms.independent else 0.75)

        return ceiling(self.norms.spreads["s"]), ceiling(self.norms.spreads.get("detail_s"))

    def _test(self, side: tuple[str, int], rule: Drift, sporadic: bool) -> tuple[float, ...]:
        """A row of `Tests`."""
        name, sign = side
        spread = self.norms.spreads.get(name)
        centre = spread.at(0.5) if spread else 0.0
        floor = FLOORS[side] * (max(centre, 0.1) if name == "intact" else 1) / rule.sensitivity

        def reach(tail: float) -> float:
            return abs(spread.at(1 - tail if sign > 0 else tail) - centre) if spread else 0.0

        if name == "resized":
            distance = FLOORS[side]
        elif spread is None or (sporadic and name in ("covered", "blocked", "intact")):
            distance = inf
        elif self.norms.independent:
            tail = 0.01 if sporadic else 0.2
            distance = max(reach(tail), -log10(tail) - centre if name == "surprise" else floor)
            up, down = _likelihood_steps(tail, spread.count, 10 if sporadic else 4)
            unit = rule.sensitivity / _EVIDENCE
            if not sporadic:
                unit = min(unit, 1 / (up * rule.frames))
            return centre, sign / max(distance, 1e-3), up * unit, down * unit, 1.0 if sporadic else inf
        else:
            distance = max(floor, _WANDER * sign * (spread.lasting[sign > 0] - centre) / rule.sensitivity)
            if sporadic:
                distance = 1.5 * max(distance, reach(0.001))
        if sporadic:
            return centre, sign / distance, 1 / _SPORADIC_FRAMES, 1 / _SPORADIC_FRAMES / _SPORADIC_GAP, 0.5
        return centre, sign / distance, 1 / rule.frames, 1.25 / rule.frames, inf


def _likelihood_steps(tail: float, count: int, odds_ratio: float) -> tuple[float, float]:
    """What a frame in the tail, and one outside it, say for "the odds of the tail have risen so many times".

    The tail was placed with only `count` frames, so its share is taken at Wilson's upper bound, z = 2.5.
    """
    slack = 2.5**2 / count
    normal = (tail + slack / 2 + sqrt(slack * tail * (1 - tail) + slack**2 / 4)) / (1 + slack)
    down = log(1 + normal * (odds_ratio - 1))
    return log(odds_ratio) - down, down
