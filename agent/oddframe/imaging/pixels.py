"""Samples of any depth, channel count and orientation, brought to upright 8-bit RGB."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from oddframe.errors import ImageError

ON_ITS_SIDE = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
_HALVED_PIXELS, _HALVED_SIDE = 1920 * 1080, 256
"""A frame this large is scored at half its width and height. Smaller ones, halved, hid more faults; and at a quarter,
JPEG's blocks would not show."""
_TWELVE_BITS = 4095


class Decoded(NamedTuple):
    """As a file stores it."""

    samples: NDArray[Any]
    orientation: object = None
    halved_from: tuple[int, int] | None = None
    """The file's width and height, if the reader has halved them."""


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise ImageError(f"{width}×{height} pixels are more than images.max_pixels ({max_pixels:,})")
    if width * height <= 0:
        raise ImageError(f"its size is {width}×{height} pixels")


def exif_orientation(exif: bytes) -> object:
    """None if the metadata is damaged, which is no reason to refuse a picture."""
    tags = Image.Exif()
    try:
        tags.load(exif)
        return tags.get(ExifTags.Base.Orientation)
    except Exception:
        return None


def as_rgb(samples: NDArray[Any], bit_depth: int | None = None) -> NDArray[np.uint8]:
    """Grey is repeated by a stride of zero, not copied. Alpha is laid over white."""
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or not 1 <= (channels := samples.shape[2]) <= 4:
        raise ImageError(f"its shape, {samples.shape}, is not height, width and up to 4 channels")
    pixels = _eight_bits(samples[..., : 1 if channels < 3 else 3], bit_depth)
    if channels in (2, 4):
        pixels = _over_white(pixels, _eight_bits(samples[..., -1:], None))
    return pixels if channels >= 3 else np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def scaled(samples: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    """The top 8 of `bits` bits, which undoes both ways of widening a byte: shifting it and repeating it."""
    top = samples >> (bits - 8)
    return np.asarray(np.minimum(top, 255, out=top), np.uint8)


def is_large(width: int, height: int) -> bool:
    return width * height >= _HALVED_PIXELS and min(width, height) >= _HALVED_SIDE


def halved(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A large frame as the means of its squares of four, much as JPEG's decoder gives it. Any other as it is."""
    if not is_large(*pixels.shape[:2]):
        return pixels
    return as_rgb(np.asarray(Image.fromarray(pixels[..., 0] if is_grey(pixels) else pixels).reduce(2)))


def is_grey(pixels: NDArray[np.uint8]) -> bool:
    """As `as_rgb` gives it: one plane that stands for all three."""
    return pixels.strides[2] == 0


def upright(pixels: NDArray[np.uint8], orientation: object) -> NDArray[np.uint8]:
    """Turned as an EXIF orientation says. A value outside 1 to 8 means none."""
    if orientation not in range(2, 9):
        return pixels
    # NumPy moves whole pixels several times as fast as it moves their three bytes.
    whole = np.ascontiguousarray(pixels).view("V3")
    if orientation in ON_ITS_SIDE:
        whole = whole.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        whole = whole[:, ::-1]
    if orientation in (3, 4, 7, 8):
        whole = whole[::-1]
    return whole.copy().view(np.uint8)


def _eight_bits(samples: NDArray[Any], bit_depth: int | None) -> NDArray[np.uint8]:
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype == bool:
        return samples.astype(np.uint8) * np.uint8(255)
    if samples.dtype.kind not in "iuf":
        raise ImageError(f"its samples are {samples.dtype.name}, not numbers")
    low, high = samples.min(), samples.max()
    if samples.dtype.kind == "f" and low >= 0 and high <= 1:
        return np.rint(samples.astype(np.float32) * 255).astype(np.uint8)
    if samples.dtype.kind in "iu" and low >= 0 and high < 2**16:
        samples = samples.astype(np.uint16, copy=False)
        return scaled(samples, bit_depth or _likely_depth(samples, high))
    raise ImageError(
        f"its {samples.dtype.name} samples run from {low:g} to {high:g}, so black and white are unknown; "
        "send 8 or 16 unsigned bits, or floats from 0 to 1"
    )


def _likely_depth(samples: NDArray[np.uint16], high: int) -> int:
    """8, 12 or 16. Finer steps would rescale a frame as it darkens, and hide that it did."""
    if high <= 255:
        return 8
    if high > _TWELVE_BITS:
        return 16
    widened_bytes = not (samples % 257).any() or not (samples % 256).any()
    return 16 if widened_bytes else 12


def _over_white(pixels: NDArray[np.uint8], alpha: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if alpha.min() == 255:
        return pixels
    ink = (~pixels).astype(np.uint16)
    ink *= alpha
    ink += 127
    ink //= 255
    return ~ink.astype(np.uint8)
