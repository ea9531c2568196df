"""What a source normally looks like, in terms that a person can check: brightness, colour, focus, noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from oddframe.imaging.traits import MEASURES, TILES
from oddframe.imaging.views import masked
from oddframe.rules.signals import COLUMN, SIGNALS
from oddframe.scoring.look.background import GREYISH, Background, Floats, chroma, grey, restlessness

if TYPE_CHECKING:
    from oddframe.imaging.prepared import Prepared

_SAMPLE = 2000
_CHUNK = 128
_TEXTURE = 1.5
"""The fine detail, in grey levels, that a tile needs for blur to show in it."""
_FLOAT16_MAX = float(np.finfo(np.float16).max)

Pixels = NDArray[np.bool_]


class Look:
    def __init__(
        self, scene: Floats, tiles: Floats, tones: Floats, hidden: Pixels, restless: Floats | None = None
    ) -> None:
        """The medians of normal frames' scenes, traits and `_tones`; `restless` only for a fixed view."""
        self._scene, self._tiles, self._tones = scene, tiles, tones
        self._hidden, self._restless = hidden, restless
        self._background = None if restless is None else Background(scene, restless)
        fine = tiles[:, MEASURES.index("fine")]
        by_texture = np.argsort(fine, kind="stable")
        # Clipped tiles and black bars cannot show noise.
        dead = min(int((fine < 0.05).sum()), TILES // 2)
        textured = np.clip((fine > _TEXTURE).sum(), 5, TILES // 2) if self.fixed else TILES
        self._smooth, self._textured = by_texture[dead : dead + TILES // 3], by_texture[-textured:]

    @property
    def fixed(self) -> bool:
        """Whether the frames share a background."""
        return self._background is not None

    @classmethod
    def fit(cls, frames: Sequence[Prepared]) -> Self:
        scenes, tiles = _stack(_sample(frames))
        scene, hidden = np.median(scenes, axis=0), _under_a_mask(scenes)
        matched = scenes / _gain(scenes, scene, hidden)[:, None, None, None]
        restless = restlessness(matched, scene, video=not _are_unrelated(frames))
        return cls(
            scene, np.median(tiles, axis=0), np.median(_tones(scenes, hidden), axis=0), hidden, restless
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"scene": self._scene, "tiles": self._tiles, "tones": self._tones, "hidden": self._hidden}
        return arrays if self._restless is None else arrays | {"restless": self._restless}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**arrays)

    def signals(self, frames: Sequence[Prepared]) -> Floats:
        """A row of `SIGNALS` for each frame, rounded as the database will round them."""
        signals = np.zeros((len(frames), len(SIGNALS)), np.float32)
        for start in range(0, len(frames), _CHUNK):
            for name, values in self._compare(*_stack(frames[start : start + _CHUNK])).items():
                signals[start : start + _CHUNK, COLUMN[name]] = values
        return signals.clip(-_FLOAT16_MAX, _FLOAT16_MAX).astype(np.float16).astype(np.float32)

    def _compare(self, scenes: Floats, tiles: Floats) -> dict[str, Floats]:
        tones = _tones(scenes, self._hidden)
        span, level, saturation, warmth, tint = tones.T
        usual_span, usual_level, usual_saturation, usual_warmth, usual_tint = self._tones
        gain = (
            _gain(scenes, self._scene, self._hidden) if self._background else (level + 2) / (usual_level + 2)
        )
        signals = {
            "range": span,
            "brightness": np.log2(gain),
            "contrast": np.log2((span / gain + 4) / (usual_span + 4)),
            "saturation": np.log2((saturation + GREYISH) / (usual_saturation + GREYISH)),
            "warmth": warmth - usual_warmth,
            "tint": tint - usual_tint,
            **self._texture(tiles, gain),
        }
        if self._background:
            matched = scenes / gain[:, None, None, None]
            matched[:, self._hidden] = self._scene[self._hidden]
            signals |= self._background.compare(matched)
        return signals

    def _texture(self, tiles: Floats, gain: Floats) -> dict[str, Floats]:
        coarse, fine, seam, inner, _ = np.moveaxis(tiles, -1, 0)
        usual_coarse, usual_fine, usual_seam, usual_inner, _ = self._tiles.T
        focus = np.log2((fine + 0.2) / (coarse + 0.5) * (usual_coarse + 0.5) / (usual_fine + 0.2))
        blocks = np.log2((seam + 0.5) / (inner + 0.5) * (usual_inner + 0.5) / (usual_seam + 0.5))
        return {
            "sharpness": _quantile(focus[:, self._textured]),
            "blockiness": _quantile(blocks),
            "noise": np.sqrt(np.maximum(self._added_variance(tiles, gain), 0)),
        }

    def _added_variance(self, tiles: Floats, gain: Floats) -> Floats:
        """By a low quantile, since noise is in every tile and content only in some."""
        if not self.fixed:
            grain = MEASURES.index("grain")
            return np.asarray(_quantile(tiles[..., grain], 0.2) ** 2 - np.median(self._tiles[:, grain]) ** 2)
        # A brighter picture has more of its old noise, which is not new noise.
        expected = 1.15 * np.maximum(gain, 1)[:, None] ** 2 * _power(self._tiles)
        return _quantile((_power(tiles) - expected)[:, self._smooth], 0.2)


def are_independent(frames: Sequence[Prepared], look: Look) -> bool:
    """Whether the frames are like uploads, with neither a shared background nor a likeness to their neighbours."""
    return not look.fixed and _are_unrelated(frames)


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
    return scenes, np.array([frame.traits for frame in frames]).reshape(len(frames), TILES, len(MEASURES))


def _quantile(rows: Floats, level: float = 0.5) -> Floats:
    """Several times quicker than np.quantile on short rows."""
    return np.sort(rows, axis=1)[:, int(rows.shape[1] * level)]


def _power(tiles: Floats) -> Floats:
    """The variance of the white noise that would give these traits. JPEG strips its finest part."""
    _, fine, seam, inner, _ = np.moveaxis(tiles, -1, 0)
    return np.asarray((((seam + 3 * inner) / 4 / 1.13) ** 2 + (fine / 1.95) ** 2) / 2)


def _under_a_mask(scenes: Floats) -> Pixels:
    """The pixels that always have a mask's paint, and the rim that shrinking smears it into."""
    paint = masked(np.zeros((1, 1, 3), np.uint8), [(0, 0, 1, 1)])
    spread = sum(np.eye(scenes.shape[1], k=step) for step in range(-2, 3))
    hidden: Pixels = spread @ (scenes == paint).all(axis=(0, 3)) @ spread > 0
    return hidden if hidden.mean() < 0.9 else np.zeros_like(hidden)


def _gain(scenes: Floats, background: Floats, hidden: Pixels) -> Floats:
    """Judged where there is light to judge by, or a night scene could never grow darker."""
    usual = grey(background)
    lit = ~hidden & (usual >= min(24, np.sort(usual[~hidden])[-64]))
    return _quantile((grey(scenes)[:, lit] + 2) / (usual[lit] + 2))


def _tones(scenes: Floats, hidden: Pixels) -> Floats:
    """Range, mean level, saturation, warmth and tint: what can be said of a picture of anything."""
    shown = np.flatnonzero(~hidden)
    levels = np.sort(grey(scenes).reshape(len(scenes), -1).take(shown, axis=1), axis=1)
    tail = len(shown) // 20
    warmth, tint = np.moveaxis(chroma(scenes.reshape(len(scenes), -1, 3).take(shown[::5], axis=1)), -1, 0)
    saturation = np.sqrt(warmth**2 + tint**2).mean(axis=1)
    span = levels[:, -1 - tail] - levels[:, tail]
    return np.stack([span, levels.mean(axis=1), saturation, _quantile(warmth), _quantile(tint)], axis=1)
