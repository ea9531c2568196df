"""The one decoder: an image in any form to upright 8-bit RGB, or the reason that it cannot be."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.formats import describe_other, image_format
from oddframe.imaging.inputs import is_video_name
from oddframe.imaging.jpeg import read_jpeg
from oddframe.imaging.pixels import ON_ITS_SIDE, Decoded, as_rgb, check_size, halved, upright
from oddframe.imaging.readers import READERS
from oddframe.records import Payload


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]
    """May be a strided or read-only view."""
    width: int
    height: int
    """Before any halving."""


def decode(image: Payload | Path, settings: ImageSettings, bit_depth: int | None = None) -> NDArray[np.uint8]:
    return read_picture(image, settings, bit_depth, halve=False).pixels


def read_picture(
    image: Payload | Path, settings: ImageSettings, bit_depth: int | None, *, halve: bool
) -> Picture:
    """With `halve`, a large image has half its width and height."""
    if isinstance(image, np.ndarray):
        if image.ndim not in (2, 3):
            raise ImageError(f"an array of shape {image.shape} is not (height, width) or (height, width, 3)")
        check_size(image.shape[1], image.shape[0], settings.max_pixels)
        return _picture(Decoded(image), bit_depth, halve)
    if isinstance(image, Path) and is_video_name(image.name):
        raise ImageError("it is a video that is damaged, unfinished or cannot be read")
    data = _read(image, settings) if isinstance(image, Path) else bytes(image)
    _check_bytes(len(data), settings)
    name = image_format(data)
    if name is None:
        raise ImageError(f"not an image: {describe_other(data)}")
    try:
        read = partial(read_jpeg, halve=True) if halve and name == "JPEG" else READERS[name]
        return _picture(read(data, settings.max_pixels), bit_depth, halve)
    except ImageError as error:
        raise ImageError(f"cannot use the {name} image: {error}") from None
    except MemoryError:
        raise ImageError(f"there is not enough memory to decode the {name} image") from None
    except Exception as error:  # On bad bytes, codecs raise anything from SyntaxError to struct.error.
        raise ImageError(f"the {name} image is truncated or corrupt: {error}") from None


def _picture(decoded: Decoded, bit_depth: int | None, halve: bool) -> Picture:
    pixels = as_rgb(decoded.samples, bit_depth)
    width, height = decoded.halved_from or pixels.shape[1::-1]
    if halve and not decoded.halved_from:
        pixels = halved(pixels)
    size = (height, width) if decoded.orientation in ON_ITS_SIDE else (width, height)
    return Picture(upright(pixels, decoded.orientation), *size)


def _read(path: Path, settings: ImageSettings) -> bytes:
    try:
        _check_bytes(path.stat().st_size, settings)
        if not path.is_file():
            raise ImageError(f"{path} is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"cannot read {path}: {error.strerror}") from None


def _check_bytes(size: int, settings: ImageSettings) -> None:
    if size > settings.max_bytes:
        raise ImageError(f"the image has {size:,} bytes, more than images.max_bytes ({settings.max_bytes:,})")
