"""Simulated parts: a steel flange under a line's camera, never in quite the same place twice."""

import numpy as np
from numpy.random import Generator
from PIL import Image

from oddframe.demo.drawing import Canvas
from oddframe.demo.faults import jpeg, levels

DEFECTS = ("scratch", "rust")

_SIDE = 160
_MIDDLE = _SIDE / 2
_BELT = "#23272b"
_PLAY_PIXELS, _PLAY_DEGREES = 0.5, 1.0
"""Standard deviations of where a part comes to rest."""
_TOLERANCE_PIXELS = 0.4
_SENSOR_NOISE_LEVELS = 1.6


def part(index: int, defect: str | None = None) -> bytes:
    """A JPEG. `defect` is one of `DEFECTS`."""
    rng = np.random.default_rng(index)
    picture = _flange(rng)
    if defect:
        mark = _mark(defect, rng)
        picture.paste(mark, mask=mark)
    across, down = rng.normal(0, _PLAY_PIXELS, 2)
    placed = picture.rotate(
        rng.normal(0, _PLAY_DEGREES), Image.Resampling.BICUBIC, translate=(across, down), fillcolor=_BELT
    )
    pixels = np.asarray(placed) * rng.normal(1, 0.005)
    return jpeg(levels(pixels + rng.normal(0, _SENSOR_NOISE_LEVELS, pixels.shape)))


def _flange(rng: Generator) -> Image.Image:
    """Each cut is made within its tolerance, so no two are alike."""
    canvas = Canvas((_SIDE, _SIDE), _BELT)
    for colour, radius in (("#6f767d", 66), ("#aab1b8", 63), ("#7d848b", 30), ("#c3c9cf", 27), (_BELT, 17)):
        x, y, radius = rng.normal((_MIDDLE, _MIDDLE, radius), _TOLERANCE_PIXELS)
        canvas.oval(colour, x, y, radius, radius)
    for angle in np.arange(4) * np.pi / 2:
        x, y = rng.normal(_at(angle, 47), _TOLERANCE_PIXELS)
        canvas.oval("#6f767d", x, y, 8, 8)
        canvas.oval(_BELT, x, y, 6, 6)
    return canvas.sprite()


def _mark(defect: str, rng: Generator) -> Image.Image:
    """On the face, between two bolt holes."""
    canvas = Canvas((_SIDE, _SIDE))
    x, y = _at((rng.integers(4) + rng.uniform(0.4, 0.6)) * np.pi / 2, 46)
    if defect == "scratch":
        angle = rng.uniform(0, np.pi)
        dx, dy = 14 * np.cos(angle), 14 * np.sin(angle)
        canvas.line("#3a3e43", 2.5, x - dx, y - dy, x + dx, y + dy)
    else:
        for dx, dy, radius in rng.uniform((-6, -6, 2), (6, 6, 5), (9, 3)):
            canvas.oval("#8a4a22", x + dx, y + dy, radius, radius)
    return canvas.sprite()


def _at(angle: float, radius: float) -> tuple[float, float]:
    return _MIDDLE + radius * np.cos(angle), _MIDDLE + radius * np.sin(angle)
