"""The numbers by which two windows are compared: the stored channels, and a few that only a crowd has."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.channels import CHANNELS, SIDES, UNFAMILIAR, read
from oddframe.detectors.population import REPEAT_FRAMES
from oddframe.records import Alert
from oddframe.reports.changes.case import Scored
from oddframe.reports.changes.likeness import Looks

Floats = NDArray[np.floating[Any]]


class Measure(NamedTuple):
    title: str
    about: str
    claim: str
    """What the frames do that are `past` a `limit`."""
    label: Callable[[float], str] = "{:.3g}".format
    floor: float | None = None
    """The least change that is worth telling, where its channel does not say."""
    falls: bool = True
    """Whether a fall is news too."""
    past: tuple[str, str] = ("under", "over")


def _ratio(title: str, about: str, *, falls: bool = True) -> Measure:
    claim = f"have {title.lower()} {{past}} {{limit}} of normal"
    return Measure(title, f"{about}, as a share of normal", claim, lambda log2: f"{2**log2:.0%}", falls=falls)


_share, _whole = "{:z.0%}".format, "{:,.0f}".format

# fmt: off
MEASURES = {
    "content": Measure("New content", "how far a picture lies in the direction that the pretrained features moved",
                       "show something new", "{:.3g} σ".format, 2.5, falls=False),
    "copies": Measure("Copies", f"of the same picture among the {REPEAT_FRAMES} frames before",
                      "repeat a recent picture", floor=1, falls=False),
    "aspect": Measure("Shape", "width to height", "are {past} than {limit}", "{:.3g}:1".format, 0.15,
                      past=("narrower", "wider")),
    "size": Measure("Size", "the side of a square of as many pixels", "are {past} {limit} pixels a side",
                    lambda log2: _whole(2**log2), 0.35),
    "surprise": Measure("Surprise", "all of a frame's statistics together", "have a surprise {past} {limit}",
                        floor=1.7, falls=False),
    "fault": Measure("Fault", "the camera's checks: 1 is faulty, and 2 is certain",
                     "score {past} {limit} on the camera's checks", floor=0.7, falls=False),
    "frozen": Measure("Frozen", "for how long the picture has not changed", "have stood still for {past} {limit}",
                      "{:.3g} s".format, 1, falls=False),
    "shift": Measure("Shift", "how far the view has moved, as a share of its width", "are shifted by {past} {limit}",
                     "{:.1%}".format, 0.01, falls=False),
    "covered": Measure("Covered", "the share of the view that is hidden", "have {past} {limit} of the view hidden",
                       _share, 0.1, falls=False),
    "range": Measure("Range", "grey levels from dark to bright", "span {past} {limit} grey levels", _whole, 80),
    "brightness": _ratio("Brightness", "the mean light"),
    "contrast": _ratio("Contrast", "the spread of the light"),
    "saturation": _ratio("Saturation", "the strength of colours"),
    "sharpness": _ratio("Sharpness", "fine detail"),
    "blockiness": _ratio("Blockiness", "the edges of JPEG's blocks", falls=False),
    "noise": Measure("Noise", "grey levels gained in smooth areas", "have noise {past} {limit} grey levels",
                     falls=False),
    "warmth": Measure("Warmth", "red less blue, as a share of the light", "lean to {past}, past a warmth of {limit}",
                      _share, past=("blue", "red")),
    "tint": Measure("Tint", "green less magenta, as a share of the light", "lean to {past}, past a tint of {limit}",
                    _share, past=("magenta", "green")),
    "s": Measure("S", "NLL less the best compressor's length, in bits/dim", "have S {past} {limit}", falls=False),
    "detail_s": Measure("Detail S", "S on tiles at native resolution, in bits/dim", "have a detail S {past} {limit}",
                        falls=False),
    # These say nothing that S does not, so they show only where a `threshold` rule reads them.
    **{name: Measure(name, "in bits/dim", f"have {name} {{past}} {{limit}}", floor=np.inf)
       for name in ("nll", "complexity", "detail_nll", "detail_complexity")},
}
_BY_REASON = {
    "new content": ("content",), "duplicates": ("copies",), "frozen": ("frozen", "copies"), "flat": ("range",),
    "orientation changed": ("aspect", "content"), "size changed": ("size",), "resolution changed": ("size",),
}
# fmt: on


def floor(name: str) -> float:
    own = MEASURES[name].floor
    return min(side.floor for (each, _), side in SIDES.items() if each == name) if own is None else own


def behind(alert: Alert, *, camera: bool) -> Sequence[str]:
    """The measures of which one raised an alert, which itself keeps only a reason."""
    if alert.kind == "bayes_factor":
        return "s", "detail_s"
    if alert.kind == "threshold" and (named := [name for name in MEASURES if f"`{name}`" in alert.evidence]):
        return named
    if camera and alert.kind == "drift":
        return "fault", "surprise"
    sides = [name for (name, _), side in SIDES.items() if side.reason == alert.reason != UNFAMILIAR]
    return _BY_REASON.get(alert.reason) or sides or ("surprise",)


def measure(
    frames: Sequence[Scored], looks: Looks, before: slice, after: slice, *, independent: bool
) -> dict[str, Floats]:
    """A value for each frame, or NaN. Those outside the two windows have no say in what has changed."""
    readings = [read(frame.score, None) for frame in frames]
    values = {name: np.array([each[name] for each in readings]) for name in MEASURES if name in CHANNELS}
    width, height = np.array([(frame.score.width, frame.score.height) for frame in frames], float).T
    values |= {"aspect": width / height, "size": np.log2(width * height) / 2}
    if independent:
        values["copies"] = copies = np.zeros(len(frames))
        for window in (before, after):
            copies[window] = looks.recent_copies(window)
        values["content"] = _along_the_change(looks, copies == 0, before, after)
    return values


def _along_the_change(looks: Looks, distinct: NDArray[np.bool_], before: slice, after: slice) -> Floats:
    """Each frame is left out of the direction that it is measured along, or any two windows would differ."""
    weights = np.zeros(len(distinct), np.float32)
    for window, sign in ((before, -1), (after, +1)):
        counted = (distinct & looks.coded)[window]
        if counted.sum() < 2:
            return np.full(len(distinct), np.nan)
        weights[window] = sign * counted / counted.sum()
    along = looks.codes @ (weights @ looks.codes) - weights * np.square(looks.codes).sum(1)
    usual = along[weights < 0]
    return np.where(looks.coded, (along - np.median(usual)) / (usual.std() + 1e-9), np.nan)
