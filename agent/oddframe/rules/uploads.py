"""The tests for independent frames. A limit is a quantile of the baseline, and the test is how often it is passed."""

from collections.abc import Collection
from math import log, sqrt

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, Reading
from oddframe.rules.limits import DEFAULT_DRIFT, DRIFT_FRAMES, S_MARGIN, Limits, Steps

_EVIDENCE = 20.0
"""The log likelihood ratio at which a test fires."""
_LONE_SURPRISE = 3.5


class UploadLimits(Limits):
    few_frames_need = 2.0

    def _steps(self, name: str, sign: int, floor: float, rule: Drift, sporadic: bool) -> Steps:
        """Page's test of whether the odds of passing the limit have multiplied.

        A share `tail` of the baseline passed it. The true share is taken at Wilson's upper bound, z = 2.5.
        """
        tail, odds_ratio = (0.01, 10) if sporadic else (0.06 if name == "surprise" else 0.1, 4)
        distance = max(self._reach(name, sign, tail), floor, 1e-3)
        slack = 2.5**2 / self.reference.spreads[name].count
        normal = (tail + slack / 2 + sqrt(slack * tail * (1 - tail) + slack**2 / 4)) / (1 + slack)
        down = log(1 + normal * (odds_ratio - 1))
        up, needed = log(odds_ratio) - down, _EVIDENCE / sqrt(rule.sensitivity)
        if sporadic:
            return Steps(distance, up / needed, down / needed, rest=1, burst=3)
        needed = max(needed, up * (rule.frames or DRIFT_FRAMES))
        return Steps(distance, up / needed, down / needed, rest=1)

    def is_beyond_normal(self, reading: Reading, channel: str, ignore: Collection[str]) -> bool:
        if self._is_blank(reading) or not self._is_s_high(reading, channel):
            return self._is_blank(reading)
        past = {
            CHANNELS[name].group
            for (name, _), r in self.excess(reading, DEFAULT_DRIFT, True).items()
            if r > 1
        }
        excused = past & set(ignore) and past <= {*ignore, "model"} and not self.is_flat(reading)
        # A small baseline says little of its own tail, so surprise has to agree. But it also caps surprise, so
        # an S that is far out stands alone.
        far = self._is_s_high(reading, channel, 3 * S_MARGIN)
        return not excused and (far or reading["surprise"] > _LONE_SURPRISE)
