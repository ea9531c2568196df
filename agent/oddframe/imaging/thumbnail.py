"""A small picture of a frame, for people to look at."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from oddframe.config.images import Box, ImageSettings
from oddframe.imaging.decode import read_picture
from oddframe.imaging.views import masked, resized
from oddframe.records import Payload

LONG_SIDE = 320
# A frame this small is shown enlarged, where JPEG's artefacts would look like a fault.
_LOSSLESS_UP_TO = 64


def thumbnail(image: Payload | Path, settings: ImageSettings, mask: Sequence[Box] = ()) -> bytes:
    """A JPEG, or a PNG for a tiny frame. It keeps none of the masked pixels or of the file's metadata."""
    pixels = masked(read_picture(image, settings, settings.bit_depth, halve=True).pixels, mask)
    height, width, _ = pixels.shape
    scale = min(LONG_SIDE / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    small = Image.fromarray(resized(pixels, *size, gap=1))
    out = io.BytesIO()
    small.save(out, "PNG" if max(small.size) <= _LOSSLESS_UP_TO else "JPEG", quality=80)
    return out.getvalue()
