"""How far a frame may stray from one baseline. Each kind of source has a subclass, named in `kinds.py`."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from math import inf
from pkgutil import resolve_name
from typing import NamedTuple

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, SIDES, UNFAMILIAR, Reading
from oddframe.detectors.reference import Reference
from oddframe.kinds import KINDS
from oddframe.rules.window import Window

DEFAULT_DRIFT = Drift()
DRIFT_FRAMES = 30
"""How long a change of independent frames must last, unless the rule says."""
S_MARGIN = 0.5
"""Bits/dim by which S must pass the baseline's 99.9th percentile."""
_MOMENTS, _MOMENT_GAP = 8, 30
"""Separate odd moments that add up to an alert, and the frames in which one of them is forgotten."""


class Steps(NamedTuple):
    """A CUSUM: its level gains `up` with each frame past `distance`, loses `down` with any other, and fires at 1."""

    distance: float
    up: float
    down: float
    rest: float = 0.5
    burst: float = inf
    """Only so many frames count after the last one under `rest`, so that one long event is not many short ones."""


class Bound(NamedTuple):
    """Tells odd frames from the others."""

    channel: str
    """Or a field of `population.Shape`."""
    sign: int
    limit: float

    @classmethod
    def of_shape(cls, name: str) -> "Bound":
        return cls(name, +1, 0.5)

    def is_passed(self, reading: Reading) -> bool:
        return (reading[self.channel] - self.limit) * self.sign > 0


class Test(NamedTuple):
    """For a sustained change of a channel in one direction, or for odd frames here and there."""

    channel: str
    sign: int
    sporadic: bool
    centre: float
    steps: Steps

    def ratio(self, reading: Reading) -> float:
        """0 at the baseline's median and 1 at the limit."""
        return (reading[self.channel] - self.centre) * self.sign / self.steps.distance

    @property
    def bound(self) -> Bound:
        return Bound(self.channel, self.sign, self.centre + self.sign * self.steps.distance)


@dataclass(slots=True)
class Track:
    """What `drift` remembers of one test."""

    level: float = 0.0
    onset: int = 0
    unrest: int = 0
    """Frames since the last one under the test's `rest`."""
    measured: int = 0
    """The last frame that had its channel."""
    finding: int | None = None
    """When the finding fired that this test keeps open."""
    window: Window = field(default_factory=Window)


class Limits(ABC):
    unfamiliar = UNFAMILIAR
    """The reason of a drift that no signal explains."""
    few_frames_need = 1.0
    """The ratio to a limit from which it explains a frame that is not known to be odd."""

    def __init__(self, reference: Reference) -> None:
        self.reference, self.tests = reference, cache(self._tests)
        longest, narrow = reference.longest_repeat, reference.at("range", 0.05)
        # Past a doubled frame or two, it is a codec skipping a still scene until its next key frame.
        usual = max(4 * longest, 600) if longest > 8 else 2 * longest
        self.normal_repeats = inf if longest > reference.frames / 2 else usual
        # 0 for a source that is often flat.
        self._flat = min(narrow / 5, 8.0) if narrow >= 6 else 0.0

    @staticmethod
    def of(reference: Reference) -> "Limits":
        limits: Limits = resolve_name(KINDS[reference.kind].tests)(reference)
        return limits

    def _tests(self, rule: Drift) -> dict[str, Test]:
        """By name, such as "noise+" or "noise+ sporadic"."""
        tests = {}
        for sporadic in (False, True):
            for (name, sign), side in SIDES.items():
                centre, steps = self.reference.at(name), None
                if name == "resized":
                    centre, steps = 0.0, counting(side.floor, rule, sporadic)
                elif name in self.reference.spreads:
                    steps = self._steps(name, sign, side.floor / rule.sensitivity, rule, sporadic)
                if steps and CHANNELS[name].group not in rule.ignore:
                    key = name + "-+"[sign > 0] + " sporadic" * sporadic
                    tests[key] = Test(name, sign, sporadic, centre, steps)
        return tests

    def excess(self, reading: Reading, rule: Drift, sporadic: bool) -> dict[tuple[str, int], float]:
        """Each measured side, as a multiple of its limit."""
        tests = (t for t in self.tests(rule).values() if t.sporadic == sporadic and t.channel in reading)
        return {(test.channel, test.sign): test.ratio(reading) for test in tests}

    def is_flat(self, reading: Reading) -> bool:
        """Static averages out to grey when the frame is shrunk, but it is not flat."""
        return reading["range"] < self._flat and reading["noise"] < 10

    def _is_s_high(self, reading: Reading, channel: str, margin: float = S_MARGIN) -> bool:
        # A model may spend as little on a blank frame as the compressors do, leaving its S only just positive.
        return self._is_blank(reading) or reading[channel] - self.reference.at(channel, 0.999) >= margin

    def _is_blank(self, reading: Reading) -> bool:
        return reading["complexity"] < self.reference.at("complexity", 0) / 4

    def _reach(self, name: str, sign: int, tail: float) -> float:
        return abs(self.reference.at(name, 1 - tail if sign > 0 else tail) - self.reference.at(name))

    @abstractmethod
    def _steps(self, name: str, sign: int, floor: float, rule: Drift, sporadic: bool) -> Steps | None:
        """None where this kind of source has no such test."""

    @abstractmethod
    def is_beyond_normal(self, reading: Reading, channel: str, ignore: Collection[str]) -> bool:
        """Whether a positive "s" or "detail_s" is more than clean frames reach, for a cause that is not ignored."""


def counting(distance: float, rule: Drift, sporadic: bool) -> Steps:
    """For a limit that normal frames should not reach."""
    if sporadic:
        return Steps(distance, 1 / _MOMENTS, 1 / _MOMENTS / _MOMENT_GAP, burst=1)
    frames = rule.frames or DRIFT_FRAMES
    return Steps(distance, 1 / frames, 1.25 / frames)
