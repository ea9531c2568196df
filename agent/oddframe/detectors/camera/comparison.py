"""How a frame differs from the looks that are most like it, cell by cell. The network judges the result.

A difference is given by its size alone where no direction is more of a fault than the other, so that the network
cannot learn the colours or the directions of the faults that it was trained on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oddframe.imaging.look import COLUMNS, MEASURES, PATTERN_SCALE, ROWS, Floats, Look, cell_means, stops

NEIGHBOURS = 4
_REACH = 3
"""How far a cell's pattern is sought around its place, in pixels of the half-size pattern."""
_FEATURELESS = 0.03
"""The variance of a pattern under which it correlates with nothing."""
_LIGHT_WEIGHT = 0.6
"""In a distance, one stop of light against a wholly different pattern."""
_CLEAR_SHIFT = 0.15
"""By how much the correlation must be higher away from the view's place, for the shift to be reported."""
_PLAIN_MATCH, _PLAIN_SHIFT = 0.5, 0.02
"""The correlation and the share of the width at which a move needs no network to see it."""
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-0.5, 1, -0.5]], np.float32)

# The rows of `Profile.cells`.
LEVEL, WARMTH, TINT, SATURATION, COLOURFULNESS, CONTRAST = range(6)
MEASURE = {name: row for row, name in enumerate(MEASURES, CONTRAST + 1)}
_UNSIGNED = [WARMTH, TINT]


class Profile(NamedTuple):
    """A look in the form in which it is compared."""

    pattern: NDArray[np.int8]
    outline: NDArray[np.int8]
    """The pattern at half its size."""
    tones: Floats
    """Level, warmth and tint in stops, four by four values for each cell."""
    cells: Floats

    @classmethod
    def of(cls, look: Look) -> Profile:
        tones = np.ascontiguousarray(np.moveaxis(stops(look.colours) @ _OPPONENTS.T, -1, 0))
        means = cell_means(tones)
        spreads = np.sqrt(np.maximum(cell_means(np.square(tones)) - np.square(means), 0))
        saturation = cell_means(np.hypot(tones[WARMTH], tones[TINT]))
        more = [saturation, np.hypot(spreads[WARMTH], spreads[TINT]), spreads[LEVEL]]
        rows = look.pattern[::2].astype(np.int16) + look.pattern[1::2]
        outline = ((rows[:, ::2] + rows[:, 1::2] + 2) // 4).astype(np.int8)
        return cls(
            look.pattern, outline, tones, np.concatenate([means, more, look.measures], dtype=np.float32)
        )


class Index:
    """Finds the looks that are nearest to a frame, in structure and in light."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._outlines = np.array([each.outline.ravel() for each in profiles])
        self._norms = np.array([_norm(each.outline) for each in profiles])
        self._tones = np.array([each.cells[:SATURATION].ravel() for each in profiles])

    def distances(self, frame: Profile) -> Floats:
        products = self._outlines.astype(np.float32) @ frame.outline.ravel().astype(np.float32)
        alike = (products + _floor(frame.outline)) / (self._norms * _norm(frame.outline))
        light = np.abs(self._tones - frame.cells[:SATURATION].ravel()).mean(axis=1)
        return np.asarray(1 - alike + _LIGHT_WEIGHT * light, np.float32)


def likeness(one: NDArray[np.int8], other: NDArray[np.int8]) -> float:
    """The correlation of two outlines. Two blank ones are alike."""
    return (float((one.astype(np.float32) * other).sum()) + _floor(one)) / (_norm(one) * _norm(other))


def _floor(outline: NDArray[np.int8]) -> float:
    return _FEATURELESS * PATTERN_SCALE**2 * outline.size


def _norm(outline: NDArray[np.int8]) -> float:
    return float(np.sqrt(np.square(outline, dtype=np.float32).sum() + _floor(outline)))


class Comparison(NamedTuple):
    maps: Floats
    """(map, row, column)"""
    whole: Floats
    """Of the picture as a whole."""
    departure: Floats
    """The first few maps. Their running mean says how much each cell usually departs."""
    shift: float
    """How far the view has slid, as a share of its width. 0 unless that is clear."""
    slid: bool
    flipped: bool
    """Whether the nearest look plainly fits better so."""


def compare(frame: Profile, nearest: Sequence[Profile], latest: Profile) -> Comparison:
    """`nearest` begins with the nearest look. `latest` is the last healthy one, however unlike the frame."""
    others = [*nearest, latest]
    matches = _correlations(_floats(frame.pattern), _floats(np.array([each.pattern for each in others])))
    changes = frame.cells - np.array([each.cells for each in others])
    # Without the change that all cells share, which is the exposure and the white balance.
    local = changes[:, :SATURATION] - _median(changes[:, :SATURATION])[..., None, None]
    tones = frame.tones - np.array([each.tones for each in others])
    uneven = np.sqrt(np.maximum(cell_means(np.square(tones)) - np.square(changes[:, :SATURATION]), 0))
    colour = [np.hypot(each[:, WARMTH], each[:, TINT]) for each in (changes, local, uneven)]
    extra = np.stack([1 - matches, np.abs(local[:, LEVEL]), uneven[:, LEVEL], *colour], axis=1)
    differences = np.concatenate([extra, changes], axis=1)
    # What no look explains: how far the frame lies outside the range of them all.
    beyond = np.maximum(differences.min(axis=0), 0) + np.minimum(differences.max(axis=0), 0)
    chosen = np.array([beyond, differences[0], differences[-1]])
    unsigned = [extra.shape[1] + row for row in _UNSIGNED]
    chosen[:, unsigned] = np.abs(chosen[:, unsigned])
    displaced, whole, shift, slid, flipped = _displacement(frame, nearest[0])
    own = np.delete(frame.cells, _UNSIGNED, axis=0)
    maps = np.concatenate([*chosen, own, nearest[0].cells[[LEVEL, SATURATION, CONTRAST]], displaced])
    typical = _median(chosen).ravel()
    return Comparison(maps, np.concatenate([whole, typical]), np.abs(chosen[1]), shift, slid, flipped)


def _floats(patterns: NDArray[np.int8]) -> Floats:
    return patterns * np.float32(1 / PATTERN_SCALE)


def _median(maps: Floats) -> Floats:
    """Over the cells. Several times as fast as np.median."""
    return np.sort(maps.reshape(*maps.shape[:-2], -1))[..., ROWS * COLUMNS // 2]


def _correlations(pattern: Floats, others: Floats) -> Floats:
    variances = (cell_means(np.square(pattern)) + _FEATURELESS) * (
        cell_means(np.square(others)) + _FEATURELESS
    )
    return np.asarray(cell_means(pattern * others) / np.sqrt(variances))


def _displacement(frame: Profile, look: Profile) -> tuple[Floats, Floats, float, bool, bool]:
    """Evidence of a move: each cell's best match near its place, and the whole picture's anywhere or flipped."""
    seen, usual = _floats(frame.outline), _floats(look.outline)
    around = sliding_window_view(np.pad(usual, _REACH), usual.shape)
    variances = (cell_means(np.square(seen)) + _FEATURELESS) * (cell_means(np.square(usual)) + _FEATURELESS)
    near = (cell_means(seen * around) / np.sqrt(variances)).reshape(-1, ROWS, COLUMNS)
    in_place, (down, across) = near[len(near) // 2], np.divmod(near.argmax(axis=0), 2 * _REACH + 1)
    gain = near.max(axis=0) - in_place
    maps = np.array([in_place, gain, gain * np.hypot(down - _REACH, across - _REACH)], np.float32)

    seen, usual = _floats(frame.pattern), _floats(look.pattern)
    scale = usual.size * np.sqrt(
        (np.square(seen).mean() + _FEATURELESS) * (np.square(usual).mean() + _FEATURELESS)
    )
    anywhere = np.fft.irfft2(np.fft.rfft2(seen) * np.fft.rfft2(usual).conj()) / scale
    peak = np.array(np.unravel_index(anywhere.argmax(), anywhere.shape))
    distance = float(np.hypot(*np.minimum(peak, anywhere.shape - peak)))
    best, here = anywhere.max(), anywhere[0, 0]
    flipped = max((seen * each).sum() for each in (usual[::-1], usual[:, ::-1], usual[::-1, ::-1])) / scale
    whole = [here, best - here, (best - here) * min(distance, 4), np.log1p(distance), flipped - here]
    shift = distance / usual.shape[1] * bool(best - here > _CLEAR_SHIFT)
    plain = max(_PLAIN_MATCH, here + _CLEAR_SHIFT)
    return (
        maps,
        np.array(whole, np.float32),
        shift,
        bool(best > plain and shift >= _PLAIN_SHIFT),
        bool(flipped > plain),
    )
