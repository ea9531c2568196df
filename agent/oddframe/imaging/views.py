"""The pixels that the model and the compressors see."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddframe.config.images import Box
from oddframe.imaging.pixels import is_grey
from oddframe.imaging.prepared import SIDE

DETAIL_FROM = 64
"""A frame has a detail view when both of its sides are at least this long."""

_BLOCK = 8
_GRID = SIDE // _BLOCK
_MASK_GREY = 128
# Averaging boxes down to four times the target first is all but the same as filtering every pixel.
_GAP = 4
_MOST_ROWS = 256  # So many 8-bit rows add up within 16 bits.


def masked(pixels: NDArray[np.uint8], mask: Sequence[Box]) -> NDArray[np.uint8]:
    """A copy with the boxes painted grey, so that nothing later can depend on what they held."""
    if not mask:
        return pixels
    painted = (pixels[..., :1] if is_grey(pixels) else pixels).copy()
    for rows, columns in _covered(pixels.shape[0], pixels.shape[1], mask):
        painted[rows, columns] = _MASK_GREY
    return np.broadcast_to(painted, pixels.shape)


def resized(
    pixels: NDArray[np.uint8],
    width: int = SIDE,
    height: int = SIDE,
    resampling: Image.Resampling = Image.Resampling.BILINEAR,
    gap: int = _GAP,
) -> NDArray[np.uint8]:
    """The whole frame by antialiased resizing, in which every pixel counts."""
    rows, columns, _ = pixels.shape
    if (rows, columns) == (height, width):
        return np.array(pixels, order="C")
    grey = is_grey(pixels)
    plane = pixels[..., 0] if grey else pixels
    band = min(max(rows // (height * gap), 1), _MOST_ROWS)
    image = Image.fromarray(_banded(plane, band)).resize(
        (width, height), resampling, (0, 0, columns, rows / band), reducing_gap=gap
    )
    return np.array(image.convert("RGB") if grey else image)


def large_view(pixels: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Bicubic, as pretrained backbones were trained: they tell enlarged images apart much worse if it is not."""
    return resized(pixels, side, side, Image.Resampling.BICUBIC)


def detail_view(pixels: NDArray[np.uint8], mask: Sequence[Box] = ()) -> NDArray[np.uint8] | None:
    """A 4×4 grid of 8×8 tiles that are not resized, each on the grid of JPEG's blocks."""
    places = _tile_places(*pixels.shape[:2], tuple(mask))
    return None if places is None else pixels[places]


def _banded(pixels: NDArray[np.uint8], band: int) -> NDArray[np.uint8]:
    """The mean of each `band` rows. Done here, it spares Pillow a copy of the whole frame."""
    if band == 1:
        return pixels
    whole = len(pixels) // band * band
    sums = pixels[:whole].reshape(-1, band, *pixels.shape[1:]).sum(axis=1, dtype=np.uint16)
    sums += band // 2
    sums //= band
    means: NDArray[np.uint8] = sums.astype(np.uint8)
    if whole == len(pixels):
        return means
    return np.concatenate([means, pixels[whole:].mean(axis=0, keepdims=True).round().astype(np.uint8)])


def _covered(height: int, width: int, mask: Sequence[Box], unit: int = 1) -> list[tuple[slice, slice]]:
    """The rows and columns that each box touches, counted in squares of `unit` pixels."""

    def span(start: float, end: float, length: int) -> slice:
        return slice(math.floor(start * length) // unit, -(-math.ceil(end * length) // unit))

    return [(span(top, bottom, height), span(left, right, width)) for left, top, right, bottom in mask]


@lru_cache(maxsize=256)
def _tile_places(
    height: int, width: int, mask: tuple[Box, ...]
) -> tuple[NDArray[np.intp], NDArray[np.intp]] | None:
    """Each pixel's row and column in the frame. A tile that a box touches moves to the nearest free block."""
    if min(height, width) < DETAIL_FROM:
        return None
    free = np.ones((height // _BLOCK, width // _BLOCK), bool)
    for rows, columns in _covered(height, width, mask, _BLOCK):
        free[rows, columns] = False
    if free.sum() < _GRID**2:
        return None
    blocks = np.empty((_GRID, _GRID, 2), np.intp)
    for cell in np.ndindex(_GRID, _GRID):
        block = (2 * np.array(cell) + 1) * free.shape // (2 * _GRID)
        if not free[*block]:
            others = np.argwhere(free)
            block = others[np.square(others - block).sum(axis=1).argmin()]
        free[*block] = False
        blocks[cell] = block
    corners = _BLOCK * blocks.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
    down, across = np.indices((SIDE, SIDE)) % _BLOCK
    return corners[..., 0] + down, corners[..., 1] + across
