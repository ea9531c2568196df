"""What goes wrong with cameras, as functions of pixels and a strength, where 1 is the usual fault."""

import io
import zlib
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Pixels = NDArray[np.uint8]


def jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def blur(pixels: Pixels, strength: float = 1) -> Pixels:
    """Gaussian, σ 1.5."""
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1.5 * float(strength))))


def noise(pixels: Pixels, strength: float = 1) -> Pixels:
    """Gaussian, σ 5 in each channel; the same for the same pixels."""
    draws = np.random.default_rng(zlib.crc32(pixels.tobytes())).standard_normal(pixels.shape, np.float32)
    return levels(pixels + 5 * strength * draws)


def darker(pixels: Pixels, strength: float = 1) -> Pixels:
    """By 30%; a negative strength brightens."""
    return levels(pixels * np.float32(1 - 0.3 * strength))


def swapped(pixels: Pixels, strength: float = 1) -> Pixels:
    """Red and blue."""
    return levels(pixels * np.float32(1 - strength) + pixels[..., ::-1] * np.float32(strength))


def shifted(pixels: Pixels, strength: float = 1) -> Pixels:
    """To the right, by 3% of the width."""
    step = round(0.03 * strength * pixels.shape[1])
    return np.pad(pixels, ((0, 0), (step, 0), (0, 0)), mode="reflect")[:, : pixels.shape[1]]


def covered(pixels: Pixels, strength: float = 1) -> Pixels:
    """The top left quarter."""
    height, width = (round(side * np.sqrt(strength) / 2) for side in pixels.shape[:2])
    result = pixels.copy()
    result[:height, :width] = (44, 40, 38)
    return result


def recompressed(pixels: Pixels, strength: float = 1) -> Pixels:
    """JPEG quality 25."""
    return np.asarray(Image.open(io.BytesIO(jpeg(pixels, max(round(100 - 75 * strength), 1)))))


def mirrored(pixels: Pixels, strength: float = 1) -> Pixels:
    return np.ascontiguousarray(pixels[:, ::-1]) if strength else pixels


def black(pixels: Pixels, strength: float = 1) -> Pixels:
    return levels(pixels * np.float32(1 - strength))


def levels(values: NDArray[np.floating]) -> Pixels:
    return np.asarray(np.clip(values + 0.5, 0, 255), np.uint8)


FAULTS: dict[str, Callable[[Pixels, float], Pixels]] = {
    fault.__name__: fault
    for fault in (blur, noise, darker, swapped, shifted, covered, recompressed, mirrored, black)
}
FROZEN = "frozen"
"""The one fault that is not a function of a single frame."""
