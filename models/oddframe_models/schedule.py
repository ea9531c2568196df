"""How long a model trains, and at what learning rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

_WARM_UP = 0.05
_PLATEAU_PATIENCE = 5
_PLATEAU_CUT = 5.0
_PLATEAU_END = 1 / 100
_PLATEAU_ANNEALING = 0.1


@dataclass(frozen=True)
class Schedule:
    """`one_cycle` climbs to `rate` and falls to nothing over `steps`.

    `plateau` is the paper's recipe: the rate is divided by 5 after 5 epochs without a better held-out loss, and
    the run ends below 1/100 of `rate`. Its `steps` is only a ceiling.
    """

    batch: int
    rate: float
    steps: int
    shape: Literal["one_cycle", "plateau"] = "one_cycle"
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    clip: float | None = None
    """The largest gradient norm."""


PAPER = Schedule(batch=50, rate=1e-4, steps=1_000_000, shape="plateau")


@dataclass(frozen=True)
class Preset:
    size: Mapping[str, int]
    schedule: Schedule


@dataclass
class Course:
    """Where a run stands in its schedule."""

    step: int = 0
    share: float = 0.0
    seconds: float = 0.0
    best_bits: float = math.inf
    stale_checks: int = 0
    cuts: int = 0
    judged: int | None = None
    """How many held-out images each check scores, once the first check has settled it."""

    def rate(self, schedule: Schedule) -> float:
        if schedule.shape == "plateau":
            # A run that meets its ceiling before its last plateau still ends annealed.
            return schedule.rate / _PLATEAU_CUT**self.cuts * min(1.0, (1 - self.share) / _PLATEAU_ANNEALING)
        if self.share < _WARM_UP:
            return schedule.rate * max(self.share / _WARM_UP, 0.04)
        return schedule.rate * (1 - self.share) / (1 - _WARM_UP)

    def advance(self, schedule: Schedule, affordable_steps: float) -> None:
        """Spread what is left of the schedule over the steps that are left, or that there is time for."""
        left = min(schedule.steps - self.step, 1 + affordable_steps)
        self.share = 1.0 if left <= 1 else self.share + (1 - self.share) / left
        self.step += 1

    def record(self, schedule: Schedule, bits: float) -> bool:
        """Take a held-out loss, and say whether it is the best so far."""
        if bits < self.best_bits:
            self.best_bits, self.stale_checks = bits, 0
            return True
        self.stale_checks += 1
        if schedule.shape == "plateau" and self.stale_checks == _PLATEAU_PATIENCE:
            self.cuts, self.stale_checks = self.cuts + 1, 0
            if _PLATEAU_CUT**-self.cuts < _PLATEAU_END:
                self.share = 1.0
        return False
