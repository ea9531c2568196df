"""Says in words what is wrong with some frames."""

from collections.abc import Collection, Sequence
from math import isnan
from statistics import median_high

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, SIDES, UNFAMILIAR, Reading, Side
from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import DEFAULT_DRIFT, Limits

_MANY = 12
"""Frames from which their median is known to be odd."""
_SAME_PALETTE = 0.14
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
    known: Collection[str] = (),
) -> _Cause:
    """Explains the median of some readings by `rule`'s limits, as if the channels in `known` were normal.

    Where no cause stands out, the side that `fired` speaks for itself.
    """
    case = _Case(readings, limits, rule, known)
    # One fault moves many signals: a cover also darkens the picture and takes its detail away. So each
    # cause comes before those that it can mimic.
    return (
        _flat(case)
        or _resized(case, latest)
        or _moved(case)
        or _covered(case, "covered", least=2)
        or _rearranged(case)
        or _degraded(case, least=2)
        or _covered(case, "covered", least=1)
        or _covered(case, "blocked", least=1)
        or _degraded(case, least=case.least)
        or next((case.words(*side) for side in _SYMPTOMS if case.over(*side) > max(case.least, 1)), None)
        or _unfamiliar(case, fired)
    )


class _Case:
    def __init__(
        self, readings: Sequence[Reading], limits: Limits, rule: Drift, known: Collection[str]
    ) -> None:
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
        ratios = limits.excess(self.value, rule, sporadic=self.reference.independent and not many)
        self.ratios = {side: ratio for side, ratio in ratios.items() if side[0] not in known}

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


def _moved(case: _Case) -> _Cause | None:
    if case.over("flipped") > 1:
        return case.words("flipped")
    slid = case.over("shift") > 0.8 and case.over("intact", -1) > 0.55
    return case.words("shift") if slid and case.value["palette"] < _SAME_PALETTE else None


def _covered(case: _Case, name: str, least: float) -> _Cause | None:
    if case.over(name) <= least:
        return None
    row = ("top", "", "bottom")[(case.value["cover_y"] > 0.38) + (case.value["cover_y"] > 0.62)]
    column = ("left", "", "right")[(case.value["cover_x"] > 0.38) + (case.value["cover_x"] > 0.62)]
    share, place = max(case.value["covered"], case.value["blocked"]), f"{row} {column}".strip() or "middle"
    return SIDES[name, +1].reason, f"About {share:.0%} of the view is hidden, at the {place}."


def _rearranged(case: _Case) -> _Cause | None:
    """Next to nothing is where it was."""
    changed, usual = case.value["changed"], case.usual("changed")
    if (
        case.value["intact"] > 0.3 * case.usual("intact")
        or changed < usual + 0.15
        or not case.over("changed")
    ):
        return None
    share = f"{changed:.0%} of the view differs from the background, where {usual:.0%} is normal"
    if case.value["palette"] > _SAME_PALETTE:
        return (UNFAMILIAR, f"{share}.") if changed > 0.8 else None
    return None if _degraded(case, least=3) else ("moved", f"{share}, but its colours are the usual ones.")


def _degraded(case: _Case, least: float) -> _Cause | None:
    """The strongest change to the whole picture. A fog takes colour away, which is then no change of colour."""
    passed_over = (
        "size",
        "position",
        "cover",
        "model",
        "colour" if case.over("contrast", -1) > 1 else "model",
    )
    strengths = [
        (ratio / (3 if side in _MIMICS and case.over(*_MIMICS[side]) > 1 else 1), side)
        for side, ratio in case.ratios.items()
        if CHANNELS[side[0]].group not in passed_over and side not in _SYMPTOMS
    ]
    strength, side = max(strengths, default=(0, ("", 0)))
    return case.words(*side) if strength > least else None


def _hue(case: _Case) -> str:
    warmth, tint, vivid = (case.value[name] - case.usual(name) for name in ("warmth", "tint", "saturation"))
    if max(case.over("saturation", -1), case.over("saturation", +1)) > 1:
        return f"Saturation is {2**vivid:.0%} of normal."
    if max(abs(warmth), abs(tint)) < case.value["colour"] / 2:
        return f"Colours differ from the background's by {case.value['colour']:.0%} of the brightness."
    cast = ("blue", "red")[warmth > 0] if abs(warmth) > abs(tint) else ("magenta", "green")[tint > 0]
    return f"Colours have shifted towards {cast} by {max(abs(warmth), abs(tint)):.0%} of the brightness."


def _unfamiliar(case: _Case, fired: tuple[str, int]) -> _Cause:
    (reason, evidence), surprise, normal = case.words(*fired), case.value["surprise"], case.reference.band[1]
    if reason == UNFAMILIAR and (surprise > normal or fired[0] == "surprise"):
        return reason, f"Surprise is {surprise:.1f}; 99% of normal frames stay under {normal:.1f}."
    return reason, evidence
