"""What a fixed camera always sees, and how a frame departs from it.

Structure is compared as gradients of log brightness, which a cloud's shadow or a change of exposure leaves
as they are, while a cover or a turn of the camera does not.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_SIDE, _CELLS = 32, 8
_TO_CELLS = np.kron(np.eye(_CELLS), np.full((1, _SIDE // _CELLS), _CELLS / _SIDE)).astype(np.float32)
_CENTRES = (np.arange(_CELLS, dtype=np.float32) + 0.5) / _CELLS
# Sums over each square of 3×3 cells.
_SQUARES = sum((np.eye(_CELLS - 2, _CELLS, k) for k in range(3)), np.float64(0)).astype(np.float32)
_DISTANCE = np.subtract.outer(np.arange(_SIDE), np.arange(_SIDE))

_DARK = 12
"""Grey levels added before the logarithm, or the noise of shadows would pass for structure."""
_FAINT = 0.05**2
"""The energy of gradients, in stops squared, under which a cell counts as featureless."""
_FIXED = 0.7
"""The least correlation of a typical frame's structure with the background's."""


def _smoothing(sigma: float) -> Floats:
    weights = np.exp(-0.5 * (_DISTANCE / sigma) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_NARROW, _WIDE = _smoothing(0.8), _smoothing(3.0)


def grey(scenes: Floats) -> Floats:
    """With equal weights, so that swapped channels change the colour and nothing else."""
    return scenes @ np.full(3, 1 / 3, np.float32)


def chroma(colours: Floats) -> Floats:
    """Warmth and tint, along the last axis."""
    opponents = np.array([[1, -0.5], [0, 1], [-1, -0.5]], np.float32)
    return colours @ opponents / (grey(colours)[..., None] + 2 * _DARK)


def _stops(scenes: Floats) -> Floats:
    return np.log2(grey(scenes) + _DARK)


def _cells(values: Floats) -> Floats:
    return _TO_CELLS @ values @ _TO_CELLS.T


def _cell_colours(scenes: Floats) -> Floats:
    return np.moveaxis(_cells(np.ascontiguousarray(np.moveaxis(scenes, -1, -3))), -3, -1)


def _edges(stops: Floats) -> Floats:
    """Steps down and across, within each pair of pixels' own cell, so that cells do not bleed."""
    inside = (np.arange(_SIDE) % (_SIDE // _CELLS) > 0).astype(np.float32)
    step = (np.eye(_SIDE, dtype=np.float32) - np.eye(_SIDE, k=-1, dtype=np.float32)) * inside[:, None]
    return np.stack([step @ stops, stops @ step.T], axis=-3)


def _energy(edges: Floats) -> Floats:
    return _cells(np.square(edges).sum(axis=-3))


def _landmarks(stops: Floats) -> Floats:
    return _NARROW @ stops @ _NARROW.T - _WIDE @ stops @ _WIDE.T


def _palette(colours: Floats) -> Floats:
    cells = colours.reshape(*colours.shape[:-3], -1, 3)
    tones = np.log(grey(cells) + 2 * _DARK)[..., None] / 2
    return np.sort(np.concatenate([tones, chroma(cells)], axis=-1), axis=-2)


def restlessness(scenes: Floats, background: Floats) -> Floats | None:
    """How much each pixel's structure varies over these frames; None where the view is not fixed."""
    seen, usual = _landmarks(_stops(scenes)), _landmarks(_stops(background))
    agreement = 2 * (seen * usual).mean(axis=(1, 2)) + _FAINT / 4
    agreement /= np.square(seen).mean(axis=(1, 2)) + np.square(usual).mean() + _FAINT / 4
    return np.square(seen - usual).mean(axis=0) if np.median(agreement) >= _FIXED else None


class Background:
    def __init__(self, scene: Floats, restless: Floats) -> None:
        stops = _stops(scene)
        self._edges = _edges(stops)
        self._energy = _energy(self._edges)
        self._level = _cells(stops)
        self._marked = self._energy > max(np.median(self._energy) / 2, _FAINT / 4)
        colours = _cell_colours(scene)
        self._chroma, self._palette = chroma(colours), _palette(colours)

        # Lucas and Kanade's linear model of a small slide, turn and zoom; pixels with traffic count less.
        self._landmarks = _landmarks(stops)
        down, across = np.gradient(self._landmarks)
        y, x = (np.indices(down.shape) - (_SIDE - 1) / 2) / np.sqrt(2 * (_SIDE**2 - 1) / 12)
        motions = np.stack([across, down, x * down - y * across, x * across + y * down]).reshape(4, -1)
        self._trust = (1 / np.sqrt(restless + np.median(restless) + _FAINT / 25)).ravel()
        self._motions = (motions * self._trust).astype(np.float32)
        self._solver = np.linalg.pinv(self._motions, rcond=0.05)

    def compare(self, scenes: Floats) -> dict[str, Floats]:
        """Signals for frames whose exposure has been matched to the background's."""
        stops, colours = _stops(scenes), _cell_colours(scenes)
        edges = _edges(stops)
        energy = _energy(edges)
        agreement = 2 * _cells((edges * self._edges).sum(axis=1))
        mismatch = (energy + self._energy - agreement) / (energy + self._energy + _FAINT)
        # A fog or a shadow weakens the edges and keeps their pattern.
        same_pattern = agreement / (2 * np.sqrt(energy * self._energy) + _FAINT / 8) > 0.7
        relit = np.abs(_cells(stops) - self._level) > 0.5
        changed = ((mismatch > 0.5) | relit) & ~same_pattern

        solid = _SQUARES.T @ (_SQUARES @ changed.astype(np.float32) @ _SQUARES.T > 8.5) @ _SQUARES > 0
        blank = changed & (energy < _FAINT / 4)
        covered = (solid | blank).astype(np.float32)
        area = covered.sum(axis=(1, 2))

        recoloured = np.linalg.norm(chroma(colours) - self._chroma, axis=-1)
        return {
            "colour": (recoloured * ~changed).sum(axis=(1, 2)) / np.maximum((~changed).sum(axis=(1, 2)), 16),
            "shift": self._shift(stops),
            "changed": changed.mean(axis=(1, 2)),
            "intact": ((mismatch < 0.1) & self._marked).sum(axis=(1, 2)) / max(self._marked.sum(), 1),
            "palette": np.abs(_palette(colours) - self._palette).mean(axis=1).sum(axis=1),
            "covered": area / _CELLS**2,
            "cover_x": covered.sum(axis=1) @ _CENTRES / np.maximum(area, 1),
            "cover_y": covered.sum(axis=2) @ _CENTRES / np.maximum(area, 1),
        }

    def _shift(self, stops: Floats) -> Floats:
        difference = (_landmarks(stops) - self._landmarks).reshape(len(stops), -1) * self._trust
        motion = difference @ self._solver
        explained = np.square(motion @ self._motions).sum(axis=1) / (np.square(difference).sum(axis=1) + 1)
        # Anything in front of the background looks a little like motion, but motion explains little of it.
        return np.asarray(np.linalg.norm(motion, axis=1) / _SIDE * np.clip(explained / 0.3, 0, 1), np.float32)
