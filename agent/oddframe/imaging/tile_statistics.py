"""Focus, noise and JPEG blocks, measured on native pixels, since shrinking a frame hides all three.

Each is measured in a grid of small tiles, so that the cost does not grow with the frame, and so that a
median over the tiles can tell a change of the whole picture from a lorry in one corner.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

MEASURES = ("coarse", "fine", "seam", "inner", "grain")
"""Mean absolute responses in grey levels: to steps of four pixels, to second differences, to steps across
and beside the edges of JPEG blocks, and to a second difference along both axes, which edges barely excite."""
GRID = 7
TILES = GRID * GRID
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_SIDE = 16
_BLOCK = 8
# A tile starts in the middle of a JPEG block, so two block edges cross it each way.
_OFFSET = _BLOCK // 2

_EYE = np.eye(_SIDE, dtype=np.float32)
_STEP = np.diff(_EYE)
_BEND = np.diff(_EYE, 2)
_BANKS = ((_EYE[:, 4:] - _EYE[:, :-4])[:, ::2], _BEND, _STEP[:, [3, 11]], _STEP[:, [1, 5, 9, 13]])
_FILTERS = np.hstack(_BANKS)
_MEANS = np.vstack(
    [np.tile(np.eye(len(_BANKS))[i] / b.shape[1], (b.shape[1], 1)) for i, b in enumerate(_BANKS)]
)
_POOL = np.tile(_MEANS / (2 * _SIDE), (2 * _SIDE, 1)).astype(np.float32)
# Scaled so that white noise reads as its own standard deviation.
_GRAIN = np.full((_SIDE - 2) ** 2, np.sqrt(np.pi / 2) / 6 / (_SIDE - 2) ** 2, np.float32)

_Index = NDArray[np.intp]


def measure(
    pixels: NDArray[np.uint8], scene: NDArray[np.uint8], mask: Sequence[Sequence[float]] = ()
) -> NDArray[np.float32]:
    """`MEASURES` for each of `TILES` tiles, flattened tile by tile."""
    if min(pixels.shape[:2]) < _OFFSET + _SIDE:
        pixels = scene
    height, width, _ = pixels.shape
    tops, lefts, places = _layout(height, width, tuple(map(tuple, mask)))
    down, across, channel = pixels.strides
    windows = as_strided(
        pixels,
        (height - _SIDE + 1, width - _SIDE + 1, _SIDE, _SIDE, 3),
        (down, across, down, across, channel),
    )
    count = len(tops)
    tiles = (windows[tops, lefts].reshape(-1, 3).astype(np.float32) @ LUMA).reshape(count, _SIDE, _SIDE)
    # Kept apart by tile: one product for them all would wake OpenBLAS's threads, which then spin for milliseconds.
    lines = np.concatenate([tiles, tiles.mT], axis=1)
    measured = np.empty((count, len(MEASURES)), np.float32)
    measured[:, :-1] = np.abs(lines @ _FILTERS).reshape(count, -1) @ _POOL
    measured[:, -1] = np.abs(_BEND.T @ tiles @ _BEND).reshape(count, -1) @ _GRAIN
    return measured[places].ravel()


@lru_cache(maxsize=256)
def _layout(height: int, width: int, mask: tuple[tuple[float, ...], ...]) -> tuple[_Index, _Index, _Index]:
    """The corners of the distinct tiles, and which of them stands for each place in the grid."""

    def starts(length: int) -> _Index:
        centres = (np.arange(GRID) + 0.5) / GRID * length
        blocks = np.round((centres - _SIDE / 2 - _OFFSET) / _BLOCK).astype(np.intp)
        return np.asarray(blocks.clip(0, (length - _SIDE - _OFFSET) // _BLOCK) * _BLOCK + _OFFSET)

    tops, lefts = np.repeat(starts(height), GRID), np.tile(starts(width), GRID)
    free = np.ones(TILES, bool)
    for left, top, right, bottom in mask:
        beside = (lefts + _SIDE <= left * width) | (lefts >= right * width)
        free &= beside | (tops + _SIDE <= top * height) | (tops >= bottom * height)
    if free.any():
        tops[~free], lefts[~free] = (
            np.resize(tops[free], (~free).sum()),
            np.resize(lefts[free], (~free).sum()),
        )
    corners, places = np.unique(tops * width + lefts, return_inverse=True)
    return corners // width, corners % width, places
