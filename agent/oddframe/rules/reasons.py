"""Says in words what is wrong with some frames."""

from collections.abc import Sequence
from math import isnan
from statistics import median_high

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, SIDES, UNFAMILIAR, Reading, Side
from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import DEFAULT_DRIFT, Limits

_MANY = 12
"""Frames from which their median is known to be odd."""
_MIMICS = {("sharpness", -1): ("blockiness", +1), ("contrast", -1): ("sharpness", -1)}
"""A side counts for a third while the other is past its limit: heavy JPEG blurs, and blur takes contrast."""
_SYMPTOMS = (("contrast", +1), ("sharpness", +1))
"""Many faults cause these, so they are the reason only where nothing else is."""

_Cause = tuple[str, str]


def diagnose(
    readings: Sequence[Reading],
    latest: Score | None,
    limits: Limits,
    fired: tuple[str, int] = ("surprise", +1),
    rule: Drift = DEFAULT_DRIFT,
) -> _Cause:
    """Explains the median of some readings by `rule`'s limits.

    Where no cause stands out, the side that `fired` speaks for itself.
    """
    case = _Case(readings, limits, rule)
    # One fault moves many signals, so each cause comes before those that it can mimic.
    return (
        _flat(case)
        or _resized(case, latest)
        or _degraded(case)
        or next((case.words(*side) for side in _SYMPTOMS if case.over(*side) > max(case.least, 1)), None)
        or _unfamiliar(case, fired)
    )


class _Case:
    def __init__(self, readings: Sequence[Reading], limits: Limits, rule: Drift) -> None:
        columns = {name: [each[name] for each in readings if not isnan(each[name])] for name in CHANNELS}
        self.value = Reading({name: median_high(values) for name, values in columns.items() if values})
        self.reference, self.usual, self.flat = (
            limits.reference,
            limits.reference.at,
            limits.is_flat(self.value),
        )
        # Frames that are known to be odd take the best reason on offer. Of the others, some of the many
        # channels will be near a limit by chance.
        many = len(readings) >= _MANY
        self.least = (
            0.7 if many or self.value["surprise"] > odd_above(self.reference) else limits.few_frames_need
        )
        # A dull rule's faults are large, and the default limits explain them best.
        rule = rule.model_copy(update={"sensitivity": max(rule.sensitivity, 1)})
        # One upload in ten is past any limit for a sustained change, so a few of them must go further.
        self.ratios = limits.excess(self.value, rule, sporadic=self.reference.independent and not many)

    def over(self, name: str, sign: int = +1) -> float:
        """1 at the limit."""
        return self.ratios.get((name, sign), 0.0)

    def words(self, name: str, sign: int = +1) -> _Cause:
        side, value, usual = SIDES.get((name, sign), Side(0)), self.value[name], self.usual(name)
        evidence = side.evidence.format(
            name=name, value=value, usual=usual, times=2 ** min(value - usual, 99)
        )
        return side.reason, _hue(self) if CHANNELS[name].group == "colour" else evidence


def _flat(case: _Case) -> _Cause | None:
    evidence = (
        f"The picture spans {case.value['range']:.0f} grey levels; {case.usual('range'):.0f} is normal."
    )
    return ("flat", evidence) if case.flat else None


def _resized(case: _Case, latest: Score | None) -> _Cause | None:
    if not (latest and case.reference.size) or case.over("resized") < 1:
        return None
    width, height = case.reference.size
    evidence = f"Frames are {latest.width}×{latest.height}; the baseline's were {width}×{height}."
    return SIDES["resized", +1].reason, evidence


def _degraded(case: _Case) -> _Cause | None:
    """The strongest change to the whole picture. A fog takes colour away, which is then no change of colour."""
    passed_over = (
        "size",
        "model",
        "colour" if case.over("contrast", -1) > 1 else "model",
    )
    strengths = [
        (ratio / (3 if side in _MIMICS and case.over(*_MIMICS[side]) > 1 else 1), side)
        for side, ratio in case.ratios.items()
        if CHANNELS[side[0]].group not in passed_over and side not in _SYMPTOMS
    ]
    strength, side = max(strengths, default=(0, ("", 0)))
    return case.words(*side) if strength > case.least else None


def _hue(case: _Case) -> str:
    warmth, tint, vivid = (case.value[name] - case.usual(name) for name in ("warmth", "tint", "saturation"))
    if max(case.over("saturation", -1), case.over("saturation", +1)) > 1:
        return f"Saturation is {2**vivid:.0%} of normal."
    cast = ("blue", "red")[warmth > 0] if abs(warmth) > abs(tint) else ("magenta", "green")[tint > 0]
    return f"Colours have shifted towards {cast} by {max(abs(warmth), abs(tint)):.0%} of the brightness."


def _unfamiliar(case: _Case, fired: tuple[str, int]) -> _Cause:
    (reason, evidence), surprise, normal = case.words(*fired), case.value["surprise"], case.reference.band[1]
    if reason == UNFAMILIAR and (surprise > normal or fired[0] == "surprise"):
        return reason, f"Surprise is {surprise:.1f}; 99% of normal frames stay under {normal:.1f}."
    return reason, evidence
