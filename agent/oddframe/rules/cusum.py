"""How far each channel may stray from a baseline before `drift` counts the frame.

A camera's limit is the larger of a floor in physical units, under which no one would want a page, and of a
multiple of how far its baseline strayed. A short clip shows little of a day, so the floors usually decide.
Independent frames vary too much for that, but their statistics can be trusted: their limit is a quantile,
and the test is on how often it is passed.
"""

from dataclasses import dataclass
from math import inf, log, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddframe.config.rules import Drift
from oddframe.detectors.channels import COLUMN, Reading
from oddframe.detectors.reference import Reference, Spread

# (channel, direction): floor, in the channel's units. Drift keeps its state by position here.
_FLOORS = {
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
    ("surprise", +1): 0.0,
}
SIDES = tuple(_FLOORS)

IGNORABLE = {
    "brightness": ("brightness", "contrast"),
    "colour": ("saturation", "warmth", "tint", "colour"),
    "position": ("shift", "flipped", "changed", "intact"),
    "cover": ("covered", "blocked"),
    "size": ("resized",),
}
_TRAFFIC = ("covered", "blocked", "intact")
"""At a low frame rate every lorry makes these jump, so odd frames here and there mean nothing in them."""

_WANDER = 2.0
"""A camera's limit, in multiples of how far its baseline strayed for a stretch of frames."""
_MOMENTS, _MOMENT_GAP = 8, 30
"""A camera alerts once its separate odd moments add up to this many, while one is forgotten in so many frames."""
_EVIDENCE = 20.0
"""The log likelihood ratio at which a test on independent frames fires."""

Floats = NDArray[np.float64]


class _Test(NamedTuple):
    distance: float = inf
    up: float = 0
    down: float = 1
    rest: float = 0.5
    burst: float = inf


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
    burst: Floats
    """Only so many frames count after the last one under `rest`, so that one long event is not many short ones."""

    @classmethod
    def of(cls, reference: Reference, rule: Drift) -> Self:
        rows = [_test(side, reference, rule, sporadic) for sporadic in (False, True) for side in SIDES]
        distance, up, down, rest, burst = np.array(rows).T.copy()
        names, signs = zip(*SIDES * 2, strict=True)
        centre = np.array(
            [reference.spreads[name].at(0.5) if name in reference.spreads else 0 for name in names]
        )
        return cls(
            np.array([COLUMN[name] for name in names]), centre, signs / distance, up, down, rest, burst
        )

    def ratios(self, readings: Reading) -> Floats:
        """0 at the baseline's median and 1 at the limit."""
        return (readings.take(self.columns, axis=-1) - self.centre) * self.scale


def _test(side: tuple[str, int], reference: Reference, rule: Drift, sporadic: bool) -> _Test:
    name, sign = side
    spread, floor = reference.spreads.get(name), _FLOORS[side] / rule.sensitivity
    if any(name in IGNORABLE[group] for group in rule.ignore) or (sporadic and name in _TRAFFIC):
        return _Test()
    if name == "resized":
        return _counting(_FLOORS[side], rule, sporadic)
    # On video, later clean frames pass the baseline's highest surprise for minutes on end.
    if spread is None or (name == "surprise" and reference.video):
        return _Test()
    if name == "intact":
        floor *= max(spread.at(0.5), 0.1)
    if reference.independent:
        tail = 0.01 if sporadic else 0.06 if name == "surprise" else 0.1
        return _weighing(max(_reach(spread, sign, tail), floor, 1e-3), tail, spread.count, rule, sporadic)
    distance = max(floor, _WANDER * sign * (spread.lasting[sign > 0] - spread.at(0.5)) / rule.sensitivity)
    if sporadic:
        distance = max(1.15 * distance, 1.5 * _reach(spread, sign, 0.001))
    return _counting(distance, rule, sporadic)


def _reach(spread: Spread, sign: int, tail: float) -> float:
    return abs(spread.at(1 - tail if sign > 0 else tail) - spread.at(0.5))


def _counting(distance: float, rule: Drift, sporadic: bool) -> _Test:
    """For a limit that normal frames should not reach."""
    if sporadic:
        return _Test(distance, 1 / _MOMENTS, 1 / _MOMENTS / _MOMENT_GAP, burst=1)
    return _Test(distance, 1 / rule.frames, 1.25 / rule.frames)


def _weighing(distance: float, tail: float, count: int, rule: Drift, sporadic: bool) -> _Test:
    """For a limit that a share `tail` of normal frames pass: Page's test of whether those odds have multiplied.

    The limit was placed with only `count` frames, so that share is taken at Wilson's upper bound, z = 2.5.
    """
    odds_ratio = 10 if sporadic else 4
    slack = 2.5**2 / count
    normal = (tail + slack / 2 + sqrt(slack * tail * (1 - tail) + slack**2 / 4)) / (1 + slack)
    down = log(1 + normal * (odds_ratio - 1))
    up = log(odds_ratio) - down
    needed = _EVIDENCE / sqrt(rule.sensitivity)
    if sporadic:
        return _Test(distance, up / needed, down / needed, rest=1, burst=3)
    needed = max(needed, up * rule.frames)
    return _Test(distance, up / needed, down / needed)
