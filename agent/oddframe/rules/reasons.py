"""Says in words what is wrong with some frames."""

from collections.abc import Collection

import numpy as np

from oddframe.detectors.channels import CHANNELS, Reading
from oddframe.records import Score
from oddframe.rules.cusum import SIDES
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import Limits

UNFAMILIAR = "unfamiliar content"
_MANY = 12
_SAME_PALETTE = 0.14


def diagnose(
    readings: Reading, latest: Score, limits: Limits, known: Collection[str] = ()
) -> tuple[str, str]:
    """Explains the median of some readings, as if the channels in `known` were normal."""
    case = _Case(readings, limits, known)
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
        or _unfamiliar(case)
    )


class _Case:
    def __init__(self, readings: Reading, limits: Limits, known: Collection[str]) -> None:
        median = np.sort(readings.astype(float), axis=0)[len(readings) // 2]
        self.reference, self.flat = limits.reference, limits.is_flat(median)
        self.value: dict[str, float] = dict(zip(CHANNELS, median.tolist(), strict=True))
        sustained, sporadic = limits.excess(median)
        # One upload in ten is past any limit for a sustained change, so a few of them must go further.
        ratios = sporadic if self.reference.independent and len(readings) < _MANY else sustained
        # Frames that are known to be odd take the best reason on offer. Of the others, some of the many
        # channels will be near a limit by chance.
        known_odd = len(readings) >= _MANY or self.value["surprise"] > odd_above(self.reference)
        self.least = 0.7 if known_odd else 2.0 if self.reference.independent else 1.0
        self._over = {side: ratio for side, ratio in zip(SIDES, ratios, strict=True) if side[0] not in known}

    def over(self, name: str, sign: int = +1) -> float:
        """1 at drift's default limit."""
        return float(self._over.get((name, sign), 0.0))

    def usual(self, name: str) -> float:
        return self.reference.spreads[name].at(0.5)

    def times(self, name: str) -> float:
        """For the channels that are logarithms."""
        return float(2 ** (self.value[name] - self.usual(name)))


_Cause = tuple[str, str] | None


def _flat(case: _Case) -> _Cause:
    if not case.flat:
        return None
    return (
        "flat",
        f"The picture spans {case.value['range']:.0f} grey levels; {case.usual('range'):.0f} is normal.",
    )


def _resized(case: _Case, latest: Score) -> _Cause:
    if case.reference.size is None or case.over("resized") < 1:
        return None
    width, height = case.reference.size
    return (
        "resolution changed",
        f"Frames are {latest.width}×{latest.height}; the baseline's were {width}×{height}.",
    )


def _moved(case: _Case) -> _Cause:
    if case.over("flipped") > 1:
        return "moved", "The view matches the usual one mirrored or upside down."
    if case.over("shift") > 0.8 and case.over("intact", -1) > 0.55 and case.value["palette"] < _SAME_PALETTE:
        return "moved", f"The view has moved by at least {case.value['shift']:.1%} of its size."
    return None


def _covered(case: _Case, name: str, least: float) -> _Cause:
    if case.over(name) <= least:
        return None
    row = ("top", "", "bottom")[(case.value["cover_y"] > 0.38) + (case.value["cover_y"] > 0.62)]
    column = ("left", "", "right")[(case.value["cover_x"] > 0.38) + (case.value["cover_x"] > 0.62)]
    share, place = max(case.value["covered"], case.value["blocked"]), f"{row} {column}".strip() or "middle"
    return "partly covered", f"About {share:.0%} of the view is hidden, at the {place}."


def _rearranged(case: _Case) -> _Cause:
    """Next to nothing is where it was."""
    changed, usual = case.value["changed"], case.usual("changed")
    if (
        case.value["intact"] > 0.3 * case.usual("intact")
        or changed < usual + 0.15
        or case.over("changed") == 0
    ):
        return None
    share = f"{changed:.0%} of the view differs from the background, where {usual:.0%} is normal"
    if case.value["palette"] > _SAME_PALETTE:
        return (UNFAMILIAR, f"{share}.") if changed > 0.8 else None
    return None if _degraded(case, least=3) else ("moved", f"{share}, but its colours are the usual ones.")


def _degraded(case: _Case, least: float) -> _Cause:
    """The strongest change to the whole picture."""
    over, value = case.over, case.value
    blocky, faded = over("blockiness"), over("contrast", -1)
    hues = [over(name, sign) for name in ("warmth", "tint", "saturation") for sign in (-1, +1)]
    light = f"Brightness is {case.times('brightness'):.0%} of normal."
    causes = [
        (over("brightness", -1), "darker", light),
        (over("brightness", +1), "brighter", light),
        (over("noise"), "noisy", f"Smooth areas have gained noise of σ ≈ {value['noise']:.1f} grey levels."),
        (
            blocky,
            "recompressed",
            f"JPEG block edges are {case.times('blockiness'):.1f} times as strong as normal.",
        ),
        # Heavy JPEG takes fine detail away too, and a fog takes colour.
        (
            over("sharpness", -1) / (3 if blocky > 1 else 1),
            "blurred",
            f"Fine detail is {case.times('sharpness'):.0%} of normal.",
        ),
        (
            faded / (3 if over("sharpness", -1) > 1 else 1),
            "washed out",
            f"Contrast is {case.times('contrast'):.0%} of normal.",
        ),
        (0 if faded > 1 else max(over("colour"), *hues), "colour changed", _hue(case)),
    ]
    strength, reason, evidence = max(causes)
    return (reason, evidence) if strength > least else None


def _hue(case: _Case) -> str:
    warmth, tint = (case.value[name] - case.usual(name) for name in ("warmth", "tint"))
    if max(case.over("saturation", -1), case.over("saturation", +1)) > 1:
        return f"Saturation is {case.times('saturation'):.0%} of normal."
    if max(abs(warmth), abs(tint)) < case.value["colour"] / 2:
        return f"Colours differ from the background's by {case.value['colour']:.0%} of the brightness."
    cast = ("blue", "red")[warmth > 0] if abs(warmth) > abs(tint) else ("magenta", "green")[tint > 0]
    return f"Colours have shifted towards {cast} by {max(abs(warmth), abs(tint)):.0%} of the brightness."


def _unfamiliar(case: _Case) -> tuple[str, str]:
    surprise, normal = case.value["surprise"], case.reference.band[1]
    return UNFAMILIAR, f"Surprise is {surprise:.1f}; 99% of normal frames stay under {normal:.1f}."
