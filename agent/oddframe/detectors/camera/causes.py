"""What a camera's checks can find, and the words for each. The rules and the console read this without torch."""

from collections.abc import Mapping
from math import isnan, nan
from typing import NamedTuple

from oddframe.detectors.channels import UNFAMILIAR


class Cause(NamedTuple):
    reason: str
    evidence: str
    """With the channel `amount`."""
    group: str = ""
    """By which `drift`'s `ignore` names it."""
    plain: str = ""
    """The evidence where there is no amount."""


_LIGHT = "Brightness is {amount:.0%} of normal."
# The channel `cause` holds a place in this table: add to the end, and never reorder.
CAUSES = {
    "healthy": Cause("looks normal", "It is like the looks that this camera has shown."),
    "blurred": Cause("blurred", "Fine detail is {amount:.0%} of normal."),
    "covered": Cause("partly covered", "About {amount:.0%} of the view is hidden, at the {place}.", "cover"),
    "moved": Cause(
        "moved",
        "The view has moved by {amount:.1%} of its width.",
        "position",
        "The view is turned, zoomed, mirrored or aimed elsewhere.",
    ),
    "noisy": Cause("noisy", "Grain is {amount:.1f} times as strong as normal."),
    "cast": Cause("colour changed", "Colours have shifted by {amount:.0%} of the brightness.", "colour"),
    "corrupted": Cause(
        "corrupted", "The picture is smeared or broken into blocks, as when packets are lost."
    ),
    "recompressed": Cause(
        "recompressed", "Compression has flattened the picture's texture or cut it into blocks."
    ),
    "unfamiliar": Cause(UNFAMILIAR, "The picture is unlike any look that this camera has shown."),
    "flat": Cause("flat", "The picture shows next to nothing, at a grey level of {amount:.0f}."),
    "darker": Cause("darker", _LIGHT, "brightness"),
    "brighter": Cause("brighter", _LIGHT, "brightness"),
    "resized": Cause(
        "resolution changed", "Frames have {amount:.2g} times as many pixels as before.", "size"
    ),
    "faded": Cause(
        "blurred", "For days, fine detail has been at most {amount:.0%} of that on the clearest days."
    ),
}
NAMES = tuple(CAUSES)

FAULTY, CERTAIN = 1.0, 2.0
"""Values of the channel `fault`."""
VARYING, STEADY, FIXED = range(3)
"""Values of the channel `light`: it has varied, it has not so far, or it is known not to."""


def cause_of(channels: Mapping[str, float]) -> str:
    place = int(channels.get("cause", 0))
    return NAMES[place] if place < len(NAMES) else "unfamiliar"


def words(channels: Mapping[str, float]) -> tuple[str, str]:
    """The reason and the evidence of a checked frame."""
    cause, amount = CAUSES[cause_of(channels)], channels.get("amount", nan)
    x, y = (channels.get(name, 0.5) for name in ("cover_x", "cover_y"))
    row, column = (
        ("top", "", "bottom")[(y > 0.38) + (y > 0.62)],
        ("left", "", "right")[(x > 0.38) + (x > 0.62)],
    )
    evidence = cause.plain if cause.plain and isnan(amount) else cause.evidence
    return cause.reason, evidence.format(amount=amount, place=f"{row} {column}".strip() or "middle")
