"""The tests for parts: those for uploads, and one for the share of parts that are odd beyond doubt."""

from math import log, sqrt

from oddframe.config.rules import Drift
from oddframe.rules.limits import Steps
from oddframe.rules.uploads import UploadLimits

_ODD_SURPRISE = 2.5
_NORMAL_SHARE, _RISEN_SHARE = 0.015, 0.11
"""Of parts past that surprise. One good part in 300 should be, but a small baseline knows its tail badly."""
_EVIDENCE = 14.0
"""The log likelihood ratio at which it fires: at the normal share, less than once in a million parts."""
_MOST_IN_A_ROW = 5


class PartLimits(UploadLimits):
    unfamiliar = "odd parts"

    def _steps(self, name: str, sign: int, floor: float, rule: Drift, sporadic: bool) -> Steps:
        if (name, sporadic) != ("surprise", True):
            return super()._steps(name, sign, floor, rule, sporadic)
        up, down = log(_RISEN_SHARE / _NORMAL_SHARE), log((1 - _NORMAL_SHARE) / (1 - _RISEN_SHARE))
        distance, needed = (
            max(_ODD_SURPRISE - self.reference.at(name), 1.0),
            _EVIDENCE / sqrt(rule.sensitivity),
        )
        return Steps(distance, up / needed, down / needed, rest=1, burst=_MOST_IN_A_ROW)
