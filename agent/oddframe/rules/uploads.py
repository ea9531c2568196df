"""The tests for independent frames. A limit is a quantile of the baseline, and the test is how often it is passed."""

from math import log, sqrt

from oddframe.config.rules import Drift
from oddframe.detectors.channels import Reading
from oddframe.rules.limits import S_MARGIN, Limits, Steps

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
        needed = max(needed, up * rule.frames)
        return Steps(distance, up / needed, down / needed, rest=1)

    def _confirms(self, reading: Reading, margin: float, worst: float) -> bool:
        # A small baseline says little of its own tail, so surprise has to agree. But it also caps surprise, so
        # an S that is far out stands alone.
        return margin > 3 * S_MARGIN or reading["surprise"] > _LONE_SURPRISE
