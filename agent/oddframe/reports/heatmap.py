"""Draws where the model was surprised. The heat is on the baseline's scale, and is never stretched to fit."""

import io

import numpy as np
from PIL import Image

from oddframe.imaging.prepared import SIDE

_LEAST_SIDE = 320
# Heat: red, green, blue, opacity. Lightness only rises, so the order holds without colour vision.
_RAMP = {
    0: (120, 30, 130, 0),
    64: (170, 40, 125, 130),
    128: (235, 75, 70, 195),
    192: (255, 155, 40, 225),
    255: (255, 240, 140, 240),
}
_COLOURS = np.column_stack(
    [np.interp(range(256), list(_RAMP), channel) for channel in zip(*_RAMP.values(), strict=True)]
).astype(np.uint8)
# The picture is grey and dim, so that nothing in it can pass for heat.
_DIMMED = [24 + level // 2 for level in range(256)]


def heat_map(picture: bytes, heat: bytes) -> bytes:
    """A PNG of 32×32 bytes of heat over a thumbnail."""
    grey = Image.open(io.BytesIO(picture), formats=("JPEG", "PNG")).convert("L")
    zoom = max(_LEAST_SIDE // max(grey.size), 1)
    grey = grey.resize((grey.width * zoom, grey.height * zoom), Image.Resampling.NEAREST)
    return _over(grey, Image.frombytes("L", (SIDE, SIDE), heat))


def legend() -> bytes:
    """A PNG of the scale, from no heat on the left to the most on the right."""
    return _over(Image.new("L", (256, 1), 96), Image.frombytes("L", (256, 1), bytes(range(256))))


def _over(grey: Image.Image, heat: Image.Image) -> bytes:
    glow = Image.fromarray(_COLOURS[np.asarray(heat.resize(grey.size, Image.Resampling.BILINEAR))])
    out = io.BytesIO()
    drawn = Image.alpha_composite(grey.point(_DIMMED).convert("RGBA"), glow)
    drawn.convert("RGB").save(out, "PNG", compress_level=1)
    return out.getvalue()
