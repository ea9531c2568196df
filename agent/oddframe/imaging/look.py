"""A look: a small description of one frame, cell by cell, by which a camera's frames are compared.

Structure is taken from log brightness and divided by its local strength, so that a change of exposure, a shadow
or an infrared lamp alters it little. Focus, noise and block edges are measured on native pixels too, since
shrinking a frame hides them.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors.numpy import load, save

from oddframe.imaging.views import resized

Floats = NDArray[np.float32]
Cells = NDArray[np.bool_]

ROWS, COLUMNS = 6, 8
"""Of cells."""
CELL = 16
"""A cell's side in `Look.grey` and `Look.pattern`, in pixels."""
PATTERN_SCALE = 40
"""`Look.pattern` holds standard deviations times this."""
MEASURES = (
    # Mean absolute second differences, across, down or both, of the frame at a width of 256, 128 or 64 pixels.
    *("across_256", "down_256", "corners_256", "across_128", "down_128", "detail_64"),
    # Of one tile of native pixels in each cell.
    *("fine", "coarse", "grain", "colour_grain", "block_edges", "macroblock_edges", "steps", "uneven"),
)

_TILE = 32
_MACROBLOCK = 16
_DARK = 10
"""Grey levels added before a logarithm, or the noise of shadows would pass for structure."""
_FAINT_STOPS = 0.015
"""Structure under this contrast is not amplified."""
_FAINT_LEVELS = 0.1
"""Grey levels added to each measure before its logarithm."""
_THIRDS = np.full(3, 1 / 3, np.float32)


class Look(NamedTuple):
    grey: NDArray[np.uint8]
    pattern: NDArray[np.int8]
    colours: NDArray[np.uint8]
    """RGB, four by four values for each cell."""
    measures: NDArray[np.float16]
    """log₂ of each of MEASURES, as (measure, row, column)."""
    size: NDArray[np.int32]
    """The frame's width and height."""

    def to_bytes(self) -> bytes:
        return save(self._asdict())

    def picture(self) -> NDArray[np.uint8]:
        """RGB, for people to look at: the grey picture with the coarse colours laid over it."""
        colours = resized(self.colours, *self.grey.shape[::-1]).astype(np.float32)
        return np.asarray((colours + (self.grey - colours @ _THIRDS)[..., None]).clip(0, 255), np.uint8)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Look:
        return cls(**load(stored))


def look_of(pixels: NDArray[np.uint8], size: tuple[int, int] | None = None) -> Look:
    """`size` is the frame's, if the pixels have been halved."""
    small = resized(pixels, 2 * CELL * COLUMNS, 2 * CELL * ROWS, gap=1)
    colours = small.astype(np.float32)
    grey_256 = colours @ _THIRDS
    grey_128 = _halved(grey_256)
    grey_64 = _halved(grey_128)
    across = _bend(grey_256, 1)
    maps = (
        *(across, _bend(grey_256, 0), _bend(across, 0)),
        *(_bend(grey_128, 1), _bend(grey_128, 0), np.abs(_bend(grey_64, 1)) + np.abs(_bend(grey_64, 0))),
    )
    native = _tile_measures(pixels if min(pixels.shape[:2]) >= 2 * _TILE else small)
    measures = np.concatenate([[cell_means(np.abs(each)) for each in maps], native])
    return Look(
        grey=np.rint(grey_128).astype(np.uint8),
        pattern=_pattern(grey_128),
        colours=resized(small, 4 * COLUMNS, 4 * ROWS, gap=1),
        measures=np.log2(measures + _FAINT_LEVELS).astype(np.float16),
        size=np.array(size or pixels.shape[1::-1], np.int32),
    )


def cell_means(maps: Floats) -> Floats:
    """Over the last two axes, whose lengths are multiples of ROWS and COLUMNS."""
    return _averaging(ROWS, maps.shape[-2]) @ maps @ _averaging(COLUMNS, maps.shape[-1]).T


def stops(levels: NDArray[np.uint8] | Floats) -> Floats:
    return np.log2(levels.astype(np.float32) + _DARK)


@lru_cache
def _averaging(parts: int, length: int) -> Floats:
    return np.kron(np.eye(parts), np.full(length // parts, parts / length)).astype(np.float32)


@lru_cache
def _gaussian(length: int, sigma: float) -> Floats:
    distances = np.subtract.outer(np.arange(length), np.arange(length)) / sigma
    # Cut off, since products of the smallest floats are very slow.
    weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def blurred(image: Floats, sigma: float) -> Floats:
    return _gaussian(image.shape[-2], sigma) @ image @ _gaussian(image.shape[-1], sigma).T


def _halved(image: Floats) -> Floats:
    rows = image[::2] + image[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)


def _bend(image: Floats, axis: int) -> Floats:
    """The second difference, which is 0 at the ends."""
    bend = np.zeros_like(image)
    bend.swapaxes(0, axis)[1:-1] = np.diff(image, 2, axis).swapaxes(0, axis)
    return bend


def _pattern(grey: Floats) -> NDArray[np.int8]:
    light = stops(grey)
    band = blurred(light, 0.7) - blurred(light, 2.2)
    strength = np.sqrt(blurred(np.square(band), 3.0) + _FAINT_STOPS**2)
    return np.asarray(np.rint(band / strength * PATTERN_SCALE).clip(-127, 127), np.int8)


def _tile_measures(pixels: NDArray[np.uint8]) -> Floats:
    def starts(length: int, count: int) -> NDArray[np.intp]:
        """Half a macroblock off the codecs' grid, so that its edges fall at known places inside the tile."""
        blocks = ((np.arange(count) + 0.5) / count * length - _TILE / 2) // _MACROBLOCK
        last = (length - _TILE - _MACROBLOCK // 2) // _MACROBLOCK
        return np.asarray(blocks.clip(0, last) * _MACROBLOCK + _MACROBLOCK // 2, np.intp)

    height, width, _ = pixels.shape
    windows = sliding_window_view(pixels, (_TILE, _TILE, 3))
    tiles = windows[starts(height, ROWS)[:, None], starts(width, COLUMNS), 0].reshape(-1, _TILE, _TILE, 3)
    # As (row, column, tile), so that differences run over long stretches of memory.
    red, green, blue = np.ascontiguousarray(tiles.transpose(3, 1, 2, 0)).astype(np.int16)
    # Whole numbers are quicker, so these are three times the grey level.
    grey, warmth = red + green + blue, red - blue
    lines = np.concatenate([grey.swapaxes(0, 1), grey], axis=1)
    steps = np.diff(lines, axis=0)
    bends, sizes = np.diff(steps, axis=0), np.abs(steps)
    sums = lines[::4] + lines[1::4] + lines[2::4] + lines[3::4]
    measures = [
        _mean_size(bends) / 3,
        _mean_size(np.diff(sums, axis=0)) / 12,
        _mean_size(np.diff(bends[:, :_TILE], 2, axis=1)) / 3,
        _mean_size(warmth[2:] - warmth[:-2]),
        _mean_size(sizes[15]) / 3,
        _mean_size(sizes[7::16]) / 3,
        _mean_size(sizes[1::4]) / 3,
        _mean_size(sizes > 0),
    ]
    return np.array(measures, np.float32).reshape(-1, ROWS, COLUMNS)


def _mean_size(values: NDArray[np.int16] | Cells) -> Floats:
    """Of each tile, which is the last axis."""
    sizes = np.abs(values).reshape(-1, values.shape[-1]).astype(np.float32)
    return np.full(len(sizes), 1 / len(sizes), np.float32) @ sizes
