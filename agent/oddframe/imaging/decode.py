"""The one decoder: an image in any form to upright 8-bit RGB, or the reason that it cannot be."""

from __future__ import annotations

import io
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.pixels import as_rgb, upright
from oddframe.records import Payload


def decode(image: Payload | Path, settings: ImageSettings, bit_depth: int | None = None) -> NDArray[np.uint8]:
    if isinstance(image, np.ndarray):
        return as_rgb(image, bit_depth)
    try:
        data = image.read_bytes() if isinstance(image, Path) else image
        if data[:4] == b"\x89PNG":
            return as_rgb(imagecodecs.png_decode(data), bit_depth)
        opened = Image.open(io.BytesIO(data))
        return upright(np.asarray(opened.convert("RGB")), opened.getexif().get(0x112))
    except Exception as error:
        raise ImageError(f"cannot decode the image: {error}") from error
