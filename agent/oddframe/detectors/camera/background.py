"""What a fixed camera always sees, and how a frame departs from it.

Structure is compared as gradients of log brightness, which a cloud's shadow or a change of exposure leaves
as they are, while a cover or a turn of the camera does not.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Cells = NDArray[np.bool_]

_SIDE, _CELLS = 32, 8
_TO_CELLS = np.kron(np.eye(_CELLS), np.full((1, _SIDE // _CELLS), _CELLS / _SIDE)).astype(np.float32)
_CENTRES = (np.arange(_CELLS, dtype=np.float32) + 0.5) / _CELLS
_DISTANCE = np.subtract.outer(np.arange(_SIDE), np.arange(_SIDE))
_INSIDE = np.arange(_SIDE)[:, None] % (_SIDE // _CELLS) > 0
_STEP = ((np.eye(_SIDE) - np.eye(_SIDE, k=-1)) * _INSIDE).astype(np.float32)
_THIRDS = np.full(3, 1 / 3, np.float32)
_OPPONENTS = np.array([[1, -0.5], [0, 1], [-1, -0.5]], np.float32)

_DARK = 12
"""Grey levels added before the logarithm, or the noise of shadows would pass for structure."""
_FAINT = 0.05**2
"""The energy of gradients, in stops squared, under which a cell counts as featureless."""
GREYISH = 0.06
"""The saturation that noise, JPEG and a wandering white balance leave in a grey picture."""
# Signs with no order to them; a formula, since a random generator's stream may change between releases.
_PATTERN = np.sign(np.sin(np.arange(2.0 * _SIDE**2) ** 2 + 1)).astype(np.float32).reshape(2, _SIDE, _SIDE)


def _smoothing(sigma: float) -> Floats:
    weights = np.exp(-0.5 * (_DISTANCE / sigma) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_NARROW, _WIDE = _smoothing(0.8), _smoothing(3.0)


def grey(scenes: Floats) -> Floats:
    """With equal weights, so that swapped channels change the colour and nothing else."""
    return scenes @ _THIRDS


def chroma(colours: Floats) -> Floats:
    """Warmth and tint, along the last axis."""
    return colours @ _OPPONENTS / (grey(colours)[..., None] + 2 * _DARK)


def _stops(scenes: Floats) -> Floats:
    return np.log2(grey(scenes) + _DARK)


def _cells(values: Floats) -> Floats:
    return _TO_CELLS @ values @ _TO_CELLS.T


def _cell_colours(scenes: Floats) -> Floats:
    return np.moveaxis(_cells(np.ascontiguousarray(np.moveaxis(scenes, -1, -3))), -3, -1)


def _edges(stops: Floats) -> Floats:
    """Steps down and across, within each pair of pixels' own cell, so that cells do not bleed."""
    return np.stack([_STEP @ stops, stops @ _STEP.T], axis=-3)


def _energy(edges: Floats) -> Floats:
    return _cells(np.square(edges).sum(axis=-3))


def _landmarks(stops: Floats) -> Floats:
    return _NARROW @ stops @ _NARROW.T - _WIDE @ stops @ _WIDE.T


def _palette(colours: Floats) -> Floats:
    cells = colours.reshape(*colours.shape[:-3], -1, 3)
    tones = np.log(grey(cells) + 2 * _DARK)[..., None] / 2
    return np.sort(np.concatenate([tones, chroma(cells)], axis=-1), axis=-2)


@functools.cache
def _squares(side: int) -> Floats:
    """Sums each run of so many cells."""
    return np.asarray(sum(np.eye(_CELLS - side + 1, _CELLS, k) for k in range(side)), np.float32)


def _solid(cells: Cells, side: int) -> Cells:
    """The cells that belong to a full square of this side."""
    squares = _squares(side)
    full = squares @ cells.astype(np.float32) @ squares.T > side**2 - 0.5
    return np.asarray(squares.T @ full @ squares > 0)


def restlessness(scenes: Floats, background: Floats, sequential: bool) -> Floats | None:
    """How much each pixel's structure varies over these frames; None where the view is not fixed."""
    seen, usual = _landmarks(_stops(scenes)), _landmarks(_stops(background))
    departures = np.square(seen - usual)
    # Medians over time, so that passing traffic does not count against the view.
    typical = np.median(departures, axis=0)
    landmarks_stay = typical.mean() < (np.square(usual).mean() + _FAINT / 4) / 4
    # Scans on white paper have a plain backdrop too, but they are not video.
    plain_backdrop = sequential and np.quantile(typical, 0.4) < _FAINT / 2
    return departures.mean(axis=0) if landmarks_stay or plain_backdrop else None


class Background(NamedTuple):
    """Each array has an axis in front: of one for all frames, or of each frame's own background."""

    edges: Floats
    energy: Floats
    level: Floats
    marked: Cells
    chroma: Floats
    palette: Floats
    motion: Motion

    @classmethod
    def of(cls, scene: Floats, restless: Floats) -> Background:
        stops, colours = _stops(scene[None]), _cell_colours(scene[None])
        edges, landmarks = _edges(stops), _landmarks(stops[0])
        energy = _energy(edges)
        # What lingers in one place for half of the baseline enters the median, but it is no landmark.
        steady = _cells(restless) < _cells(np.square(landmarks)) / 2
        marked = steady & (energy > max(float(np.median(energy)) / 2, _FAINT / 4))
        motion = Motion.of(landmarks, restless)
        return cls(edges, energy, _cells(stops), marked, chroma(colours), _palette(colours), motion)

    def compare(self, scenes: Floats) -> dict[str, Floats]:
        """Signals for frames whose exposure has been matched to the background's."""
        stops, colours = _stops(scenes), _cell_colours(scenes)
        edges = _edges(stops)
        energy = _energy(edges)
        agreement = 2 * _cells((edges * self.edges).sum(axis=1))
        difference = energy + self.energy - agreement
        mismatch = difference / (energy + self.energy + _FAINT)
        # A fog or a shadow weakens the edges and keeps their pattern.
        likeness = agreement / (2 * np.sqrt(energy * self.energy) + _FAINT / 8)
        relit = np.abs(_cells(stops) - self.level) > 0.5
        erased = 20 * (energy + _FAINT / 1000) < self.energy
        changed = ((mismatch > 0.5) | relit | erased) & (likeness < 0.7)
        clear = ((mismatch < 0.15) & ~relit) | (likeness > 0.9)
        weaker = np.log2((energy + _FAINT / 8) / (self.energy + _FAINT / 8)) / 2
        return {
            "changed": changed.mean(axis=(1, 2)),
            "intact": _mean((mismatch < 0.1).astype(np.float32), self.marked),
            "contrast": _mean(weaker.astype(np.float32), self.marked & (likeness > 0.7)),
            "palette": np.abs(_palette(colours) - self.palette).mean(axis=1).sum(axis=1),
            **self._colours(chroma(colours), clear),
            **_obstruction(changed, energy, difference, edges),
            **self.motion.compare(_landmarks(stops)),
        }

    def _colours(self, seen: Floats, clear: Cells) -> dict[str, Floats]:
        """Only where the background shows, or a crowd in bright coats would be a change of colour."""
        strength, usual = (_mean(np.linalg.norm(each, axis=-1), clear) for each in (seen, self.chroma))
        return {
            "colour": _mean(np.linalg.norm(seen - self.chroma, axis=-1), clear),
            "saturation": np.log2((strength + GREYISH) / (usual + GREYISH)),
            "warmth": _mean((seen - self.chroma)[..., 0], clear),
            "tint": _mean((seen - self.chroma)[..., 1], clear),
        }


class Motion(NamedTuple):
    """Lucas and Kanade's linear model of a small slide, turn and zoom, and the three ways to flip a view."""

    trust: Floats
    motions: Floats
    sensitivity: Floats
    views: Floats

    @classmethod
    def of(cls, landmarks: Floats, restless: Floats) -> Motion:
        down, across = np.gradient(landmarks)
        y, x = (np.indices(down.shape) - (_SIDE - 1) / 2) / np.sqrt(2 * (_SIDE**2 - 1) / 12)
        motions = np.stack([across, down, x * down - y * across, x * across + y * down]).reshape(1, 4, -1)
        # Pixels with traffic count less.
        trust = (1 / np.sqrt(restless + np.median(restless) + _FAINT / 25)).astype(np.float32).reshape(1, -1)
        steady = _WIDE @ (np.square(landmarks) - 2 * restless) @ _WIDE.T > 0
        motions = (motions * steady.ravel() * trust).astype(np.float32)
        flips = landmarks, landmarks[::-1], landmarks[:, ::-1], landmarks[::-1, ::-1]
        return cls(trust, motions, np.linalg.norm(motions, axis=1), np.reshape(flips, (1, 4, -1)))

    def compare(self, landmarks: Floats) -> dict[str, Floats]:
        differences = landmarks.reshape(len(landmarks), 1, -1) - self.views
        distances = np.abs(differences).mean(axis=2) + 0.01
        return {
            "shift": self._shift(differences[:, 0] * self.trust),
            "flipped": 1 - distances.min(axis=1) / distances[:, 0],
        }

    def _shift(self, difference: Floats) -> Floats:
        """By least absolute error, so that passers-by do not outvote the landmarks."""
        weighted = self.motions
        for _ in range(3):
            # The ridge gives no motion in a direction in which the view has no edges.
            normal = weighted @ self.motions.mT + 5 * np.eye(4, dtype=np.float32)
            motion = np.linalg.solve(normal, weighted @ difference[..., None])
            error = np.abs(difference - (motion.mT @ self.motions)[:, 0])
            weighted = self.motions * (1 / (1 + error))[:, None]
        before, after = (
            np.vecdot(np.log1p(each), self.sensitivity) + 1 for each in (np.abs(difference), error)
        )
        # Anything in front of the background looks a little like motion, but motion explains little of it.
        belief = np.clip((1 - after / before) / 0.15, 0, 1)
        return np.asarray(np.linalg.norm(motion[..., 0], axis=1) / _SIDE * belief, np.float32)


def _obstruction(changed: Cells, energy: Floats, difference: Floats, edges: Floats) -> dict[str, Floats]:
    count = len(changed)
    # By the share of its pixels, since shrinking smears a cover's rim into the cells beside it.
    smooth = _cells((np.square(edges).sum(axis=1) < _FAINT / 4).astype(np.float32)) > 0.55
    plain, large = _solid(changed & smooth, 2), _solid(changed, 3)
    hidden = np.where(plain.any(axis=(1, 2), keepdims=True), plain, large).astype(np.float32)
    area = np.maximum(hidden.sum(axis=(1, 2)), 1)
    squares = _squares(3)
    core = (squares @ (large * np.minimum(difference, 1)) @ squares.T).reshape(count, -1).argmax(axis=1)
    rows, columns = (squares[place] for place in np.divmod(core, len(squares)))
    inside = rows[:, :, None] * columns[:, None, :] * large
    pattern = (_cells((edges * _PATTERN).sum(axis=1)) * inside).sum(axis=(1, 2))
    return {
        "covered": plain.mean(axis=(1, 2)),
        "blocked": large.mean(axis=(1, 2)),
        "cover_x": hidden.sum(axis=1) @ _CENTRES / area,
        "cover_y": hidden.sum(axis=2) @ _CENTRES / area,
        "cover_print": 4 * pattern / np.sqrt((energy * inside).sum(axis=(1, 2)) + 9 * _FAINT),
    }


def _mean(values: Floats, cells: Cells, least: int = 8) -> Floats:
    """Over the given cells, shrinking to 0 where they are too few to tell."""
    return np.asarray(
        (values * cells).sum(axis=(1, 2)) / np.maximum(cells.sum(axis=(1, 2)), least), np.float32
    )
