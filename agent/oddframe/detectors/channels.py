"""Every number that rules read from a frame, each listed once. One that a frame lacks is NaN: not measured."""

import struct
from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from oddframe.records import Score

UNFAMILIAR = "unfamiliar content"
LIKE, SAME = 1.0, 2.0
"""Values of the channel `fine`: the frame is like those that a person has marked fine, or is a copy of one."""


class Side(NamedTuple):
    """A direction in which a channel can go wrong."""

    floor: float
    """The least change that is worth an alert, in the channel's unit."""
    reason: str = UNFAMILIAR
    evidence: str = "`{name}` is {value:.3g}; {usual:.3g} is normal."
    """May also use `times`, the ratio to normal of a channel in log2."""


class Channel(NamedTuple):
    unit: str
    slot: int | None = None
    """Its place among a row's stored signals, which never changes. The model's statistics have columns."""
    group: str = ""
    """What it is about. `drift`'s `ignore` names groups."""
    fall: Side | None = None
    rise: Side | None = None
    needs_baseline: bool = True


_RATIO, _OF_VIEW, _OF_LIGHT, _BITS = "log2 of normal", "share of view", "share of brightness", "bits/dim"
_LIGHT, _CONTRAST = "Brightness is {times:.0%} of normal.", "Contrast is {times:.0%} of normal."
_DETAIL = "Fine detail is {times:.0%} of normal."
_BLOCKS = "JPEG block edges are {times:.1f} times as strong as normal."
_NOISE = "Smooth areas have gained noise of σ ≈ {value:.1f} grey levels."
_HUE = "colour changed"

# fmt: off
CHANNELS = {
    "resized": Channel("1 or 0", None, "size", rise=Side(0.5, "resolution changed")),
    "range": Channel("grey levels", 0),  # from the darkest twentieth of the scene to the brightest
    "brightness": Channel(_RATIO, 1, "brightness", Side(0.36, "darker", _LIGHT), Side(0.31, "brighter", _LIGHT)),
    "contrast": Channel(_RATIO, 2, "brightness", Side(0.5, "washed out", _CONTRAST), Side(0.5, "harsher", _CONTRAST)),
    "saturation": Channel(_RATIO, 3, "colour", Side(0.6, _HUE), Side(0.7, _HUE)),
    "sharpness": Channel(_RATIO, 4, "texture", Side(0.4, "blurred", _DETAIL), Side(0.4, "sharper", _DETAIL)),
    "blockiness": Channel(_RATIO, 5, "texture", rise=Side(0.3, "recompressed", _BLOCKS)),
    "noise": Channel("grey levels", 6, "texture", rise=Side(0.9, "noisy", _NOISE)),
    "warmth": Channel(_OF_LIGHT, 7, "colour", Side(0.1, _HUE), Side(0.1, _HUE)),  # red against blue
    "tint": Channel(_OF_LIGHT, 8, "colour", Side(0.07, _HUE), Side(0.07, _HUE)),  # green against magenta
    # A camera's monitor measures these. 0.1 had others in slots 9, 11 to 14, 16 and 19, which stay unused.
    "shift": Channel("share of width", 10, needs_baseline=False),
    "covered": Channel(_OF_VIEW, 15, needs_baseline=False),
    "cover_x": Channel("share of side", 17, needs_baseline=False),  # the middle of the hidden part
    "cover_y": Channel("share of side", 18, needs_baseline=False),
    "fault": Channel("1 at the limit", 20, needs_baseline=False),
    "cause": Channel("a place in camera.causes", 21, needs_baseline=False),
    "amount": Channel("the cause's own", 22, needs_baseline=False),
    "frozen": Channel("seconds", 23, needs_baseline=False),
    "light": Channel("varying, steady or fixed", 24, needs_baseline=False),
    "fine": Channel("LIKE or SAME", 25, needs_baseline=False),
    "nll": Channel(_BITS, None, "model"),
    "complexity": Channel(_BITS, None, "model"),
    "s": Channel(_BITS, None, "model", rise=Side(1.0)),
    "detail_nll": Channel(_BITS, None, "model"),
    "detail_s": Channel(_BITS, None, "model", rise=Side(1.2)),
    "detail_complexity": Channel(_BITS, None, "model", Side(1.5), Side(1.5)),
    "surprise": Channel("−log10 of a probability", None, "model", rise=Side(0.0)),
}
# fmt: on
SIDES = {
    (name, sign): side
    for name, channel in CHANNELS.items()
    for sign, side in ((-1, channel.fall), (+1, channel.rise))
    if side
}
_NAMES = {channel.slot: name for name, channel in CHANNELS.items() if channel.slot is not None}
_SLOTS = [_NAMES.get(slot, "") for slot in range(max(_NAMES) + 1)]
LARGEST = 65504.0
"""Signals are stored as 16-bit floats."""


class Reading(dict[str, float]):
    """One frame's channels by name."""

    def __missing__(self, name: str) -> float:
        return nan


def read(score: Score, usual_size: tuple[int, int] | None) -> Reading:
    reading = Reading(score.channels, surprise=score.surprise)
    for prefix, view in (("", score.scene), ("detail_", score.detail)):
        if view:
            nll, length = view.nll, view.complexity
            reading.update({prefix + "nll": nll, prefix + "complexity": length, prefix + "s": nll - length})
    if usual_size:
        reading["resized"] = float(usual_size != (score.width, score.height))
    return reading


def pack(channels: Mapping[str, float], score: Score | None) -> bytes | None:
    """A row's signals: those measured before the model, and the score's."""
    known = {**channels, **score.channels} if score else channels
    values = [min(max(known[name], -LARGEST), LARGEST) if name in known else nan for name in _SLOTS]
    while values and values[-1] != values[-1]:
        values.pop()
    return struct.pack(f"<{len(values)}e", *values) if values else None


def unpack(stored: bytes | None) -> dict[str, float]:
    values = struct.unpack(f"<{len(stored) // 2}e", stored) if stored else ()
    return {name: value for name, value in zip(_SLOTS, values, strict=False) if name and value == value}
