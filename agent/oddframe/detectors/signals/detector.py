"""How a frame differs from its baseline's medians, in terms that a person can check: light, colour, focus, noise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.base import Arrays, Batch, Detector, Output, Training
from oddframe.detectors.signals.tones import GREYISH, Floats, chroma, grey, restlessness
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.tile_statistics import MEASURES, TILES
from oddframe.imaging.views import masked

_SAMPLE = 2000
_CHUNK = 128
_TEXTURE = 1.5
"""The fine detail, in grey levels, that a tile needs for blur to show in it."""

Pixels = NDArray[np.bool_]


class Signals(Detector):
    def __init__(
        self, scene: Floats, tiles: Floats, tones: Floats, hidden: Pixels, restless: Floats | None = None
    ) -> None:
        """The medians of normal frames' scenes, tile statistics and `_tones`; `restless` only for a fixed view."""
        self._arrays: dict[str, Any] = {"scene": scene, "tiles": tiles, "tones": tones, "hidden": hidden}
        self.fixed = restless is not None
        """Whether the frames share a background."""
        if restless is not None:
            self._arrays["restless"] = restless
        fine = tiles[:, MEASURES.index("fine")]
        rank = np.argsort(np.argsort(fine, kind="stable"))
        # Clipped tiles and black bars cannot show noise.
        dead = min(int((fine < 0.05).sum()), TILES // 2)
        smooth = (dead <= rank) & (rank < dead + TILES // 3)
        textured = rank >= TILES - (np.clip((fine > _TEXTURE).sum(), 5, TILES // 2) if self.fixed else TILES)
        rows = (each[None] for each in (scene, tiles, tones, _lit(scene, hidden), smooth, textured))
        self._usual, self._hidden = _Usual._make(rows), hidden

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls.of(training.frames)

    @classmethod
    def of(cls, frames: Sequence[Prepared]) -> Self:
        scenes, tiles = _stack(_sample(frames))
        scene, hidden = np.median(scenes, axis=0), _under_a_mask(scenes)
        matched = scenes / _gain(scenes, scene[None], _lit(scene, hidden)[None])[:, None, None, None]
        restless = restlessness(matched, scene, sequential=not _are_unrelated(frames))
        tones = np.median(_tones(scenes, hidden), axis=0)
        return cls(scene, np.median(tiles, axis=0), tones, hidden, restless)

    def save(self) -> Arrays:
        return self._arrays

    @classmethod
    def load(cls, saved: Arrays, *_: object) -> Self:
        return cls(**saved)

    def normal_channels(self, frames: Sequence[Prepared]) -> dict[str, Floats]:
        """Medians cannot memorise a frame, so all normal frames show how far they stray."""
        return _signals([self] * len(frames), frames)

    @classmethod
    def score_each(cls, turns: Sequence[tuple[Self, Batch]]) -> list[Output]:
        detectors = [each for each, batch in turns for _ in batch.frames]
        signals = _signals(detectors, [frame for _, batch in turns for frame in batch.frames])
        ends = np.cumsum([0, *(len(batch.frames) for _, batch in turns)])
        return [
            Output({name: row[start:end] for name, row in signals.items()}) for start, end in pairwise(ends)
        ]


def _signals(detectors: Sequence[Signals], frames: Sequence[Prepared]) -> dict[str, Floats]:
    """Each frame by its own baseline. Those of one kind and mask share a pass, which costs as much as five frames."""
    groups = defaultdict(list)
    for index, each in enumerate(detectors):
        groups[each.fixed, each._hidden.tobytes()].append(index)
    signals: dict[str, Floats] = {}
    for group in groups.values():
        for rows in (np.array(group[start : start + _CHUNK]) for start in range(0, len(group), _CHUNK)):
            own = [detectors[row] for row in rows]
            usual = (
                own[0]._usual
                if len(set(own)) == 1
                else _Usual._make(map(np.concatenate, zip(*(each._usual for each in own), strict=True)))
            )
            for name, values in usual.compare(
                *_stack([frames[row] for row in rows]), own[0]._hidden, own[0].fixed
            ).items():
                signals.setdefault(name, np.zeros(len(frames), np.float32))[rows] = values
    return signals


class _Usual(NamedTuple):
    """What frames are compared with. Each array has an axis in front: of one for all frames, or of each frame's own."""

    scene: Floats
    tiles: Floats
    tones: Floats
    lit: Pixels
    smooth: Pixels
    textured: Pixels

    def compare(self, scenes: Floats, tiles: Floats, hidden: Pixels, fixed: bool) -> dict[str, Floats]:
        span, level, saturation, warmth, tint = _tones(scenes, hidden).T
        usual_span, usual_level, usual_saturation, usual_warmth, usual_tint = self.tones.T
        gain = _gain(scenes, self.scene, self.lit) if fixed else (level + 2) / (usual_level + 2)
        return {
            "range": span,
            "brightness": np.log2(gain),
            "contrast": np.log2((span / gain + 4) / (usual_span + 4)),
            "saturation": np.log2((saturation + GREYISH) / (usual_saturation + GREYISH)),
            "warmth": warmth - usual_warmth,
            "tint": tint - usual_tint,
            **self._texture(tiles, gain, fixed),
        }

    def _texture(self, tiles: Floats, gain: Floats, fixed: bool) -> dict[str, Floats]:
        coarse, fine, seam, inner, _ = np.moveaxis(tiles, -1, 0)
        usual_coarse, usual_fine, usual_seam, usual_inner, _ = np.moveaxis(self.tiles, -1, 0)
        focus = np.log2((fine + 0.2) / (coarse + 0.5) * (usual_coarse + 0.5) / (usual_fine + 0.2))
        blocks = np.log2((seam + 0.5) / (inner + 0.5) * (usual_inner + 0.5) / (usual_seam + 0.5))
        return {
            "sharpness": _quantile_among(focus, self.textured),
            "blockiness": _quantile(blocks),
            "noise": np.sqrt(np.maximum(self._added_variance(tiles, gain, fixed), 0)),
        }

    def _added_variance(self, tiles: Floats, gain: Floats, fixed: bool) -> Floats:
        """By a low quantile, since noise is in every tile and content only in some."""
        if not fixed:
            grain = MEASURES.index("grain")
            return np.asarray(_quantile(tiles[..., grain], 0.2) ** 2 - _quantile(self.tiles[..., grain]) ** 2)
        # A brighter picture has more of its old noise, which is not new noise.
        expected = 1.15 * np.maximum(gain, 1)[:, None] ** 2 * _power(self.tiles)
        return _quantile_among(_power(tiles) - expected, self.smooth, 0.2)


def _are_unrelated(frames: Sequence[Prepared]) -> bool:
    """Whether neighbours differ about as much as frames far apart."""
    starts = np.linspace(0, len(frames) - 1, min(len(frames), 500)).astype(int)

    def distance(lag: int) -> float:
        pairs = ((frames[start].scene, frames[(start + lag) % len(frames)].scene) for start in starts)
        return float(np.median([np.abs(one.astype(np.int16) - other).mean() for one, other in pairs]))

    return distance(1) > 0.8 * distance(len(frames) // 3 + 1)


def _sample(frames: Sequence[Prepared]) -> Sequence[Prepared]:
    return [frames[i] for i in np.linspace(0, len(frames) - 1, min(len(frames), _SAMPLE)).astype(int)]


def _stack(frames: Sequence[Prepared]) -> tuple[Floats, Floats]:
    scenes = np.array([frame.scene for frame in frames], np.float32)
    tiles = np.array([frame.tile_statistics for frame in frames])
    return scenes, tiles.reshape(len(frames), TILES, len(MEASURES))


def _quantile(rows: Floats, level: float = 0.5) -> Floats:
    """Several times quicker than np.quantile on short rows."""
    return np.sort(rows, axis=1)[:, int(rows.shape[1] * level)]


def _quantile_among(rows: Floats, among: Pixels, level: float = 0.5) -> Floats:
    places = (among.sum(axis=1) * level).astype(np.intp)
    return np.asarray(np.sort(np.where(among, rows, np.inf), axis=1)[np.arange(len(rows)), places])


def _power(tiles: Floats) -> Floats:
    """The variance of the white noise that would give these tile statistics. JPEG strips its finest part."""
    _, fine, seam, inner, _ = np.moveaxis(tiles, -1, 0)
    return np.asarray((((seam + 3 * inner) / 4 / 1.13) ** 2 + (fine / 1.95) ** 2) / 2)


def _under_a_mask(scenes: Floats) -> Pixels:
    """The pixels that always have a mask's paint, and the rim that shrinking smears it into."""
    paint = masked(np.zeros((1, 1, 3), np.uint8), [(0, 0, 1, 1)])
    spread = sum(np.eye(scenes.shape[1], k=step) for step in range(-2, 3))
    hidden: Pixels = spread @ (scenes == paint).all(axis=(0, 3)) @ spread > 0
    return hidden if hidden.mean() < 0.9 else np.zeros_like(hidden)


def _lit(background: Floats, hidden: Pixels) -> Pixels:
    """Where there is light to judge exposure by, or a night scene could never grow darker."""
    usual = grey(background)
    return np.asarray(~hidden & (usual >= min(24, np.sort(usual[~hidden])[-64]))).ravel()


def _gain(scenes: Floats, backgrounds: Floats, lit: Pixels) -> Floats:
    return _quantile_among(((grey(scenes) + 2) / (grey(backgrounds) + 2)).reshape(len(scenes), -1), lit)


def _tones(scenes: Floats, hidden: Pixels) -> Floats:
    """Range, mean level, saturation, warmth and tint: what can be said of a picture of anything."""
    shown = np.flatnonzero(~hidden)
    levels = np.sort(grey(scenes).reshape(len(scenes), -1).take(shown, axis=1), axis=1)
    tail = len(shown) // 20
    warmth, tint = np.moveaxis(chroma(scenes.reshape(len(scenes), -1, 3).take(shown[::5], axis=1)), -1, 0)
    saturation = np.sqrt(warmth**2 + tint**2).mean(axis=1)
    span = levels[:, -1 - tail] - levels[:, tail]
    return np.stack([span, levels.mean(axis=1), saturation, _quantile(warmth), _quantile(tint)], axis=1)
