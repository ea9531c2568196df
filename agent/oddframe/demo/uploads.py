"""Simulated uploads: drawn phone photos of clothes for sale, each laid on a floor of its own."""

import numpy as np
from PIL import Image

from oddframe.demo.drawing import SHADOW, Canvas, Colour
from oddframe.demo.faults import jpeg, levels

SIDEWAYS, NEW_CONTENT = DRIFTS = "sideways", "mugs"
_SIZE, _MOST_CROPPED_PIXELS = (120, 160), 12

# The right half of each outline, about the picture's middle, in shares of its width.
_GARMENTS = (
    ((0, -0.3), (0.1, -0.36), (0.25, -0.33), (0.42, -0.14), (0.31, -0.05), (0.23, -0.14), (0.24, 0.38)),
    ((0, -0.36), (0.1, -0.41), (0.24, -0.37), (0.44, 0.25), (0.34, 0.28), (0.22, -0.12), (0.23, 0.36)),
    ((0, -0.5), (0.2, -0.5), (0.28, 0.52), (0.09, 0.52), (0, -0.16)),
    ((0, -0.25), (0.26, -0.25), (0.36, 0.22), (0.06, 0.27), (0, 0.04)),
    ((0, -0.4), (0.09, -0.52), (0.16, -0.5), (0.18, -0.28), (0.12, -0.1), (0.36, 0.5)),
)


def upload(index: int, drift: str | None = None, seed: int = 0) -> bytes:
    """A JPEG. `drift` is one of DRIFTS: the picture lies on its side, or shows a mug instead of clothes."""
    rng = np.random.default_rng([seed, index])
    canvas = _floor(rng)
    (_mug if drift == NEW_CONTENT else _garment)(canvas, rng)
    shade = Image.fromarray(rng.normal(1, 0.07, (5, 4)).astype(np.float32))
    light = np.asarray(shade.resize(_SIZE, Image.Resampling.BICUBIC)) * rng.uniform(0.8, 1.1)
    grain = rng.uniform(1, 3) * rng.standard_normal(light.shape, np.float32)
    pixels = levels(np.asarray(canvas.sprite()) * light[..., None] + grain[..., None])
    top, left = rng.integers(_MOST_CROPPED_PIXELS, size=2)
    pixels = pixels[top:, left:]
    return jpeg(np.rot90(pixels) if drift == SIDEWAYS else pixels)


def _floor(rng: np.random.Generator) -> Canvas:
    level, warmth = rng.uniform(90, 215), rng.uniform(-8, 35)
    canvas = Canvas(_SIZE, (round(level + warmth), round(level), round(level - warmth)))
    step, slant, joint = rng.uniform(14, 60), rng.normal(0, 15), (0, 0, 0, int(rng.integers(70)))
    for x in np.arange(rng.uniform(-60, 0), _SIZE[0] + 40, step).tolist():
        canvas.line(joint, 1, x, 0, x + slant, _SIZE[1])
    return canvas


def _garment(canvas: Canvas, rng: np.random.Generator) -> None:
    half = np.array(_GARMENTS[rng.integers(len(_GARMENTS))])
    outline = np.concatenate([half, half[::-1] * (-1, 1)])
    outline += rng.normal(0, 0.012, outline.shape)
    tilt, scale = rng.normal(0, 0.15), _SIZE[0] * rng.uniform(0.75, 1.1)
    middle = np.divide(_SIZE, 2) + rng.normal(0, 7, 2)
    points = (
        outline @ np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]]) * scale + middle
    )
    canvas.shape(SHADOW, *(points + 2).ravel())
    canvas.shape(_dye(rng), *points.ravel())
    for _ in range(6):
        start, end = middle + 0.8 * (points[rng.integers(len(points), size=2)] - middle) * (0.6, 1)
        canvas.line((0, 0, 0, 22), rng.uniform(0.7, 2), *start, *end)
    if rng.random() < 0.4:
        canvas.oval(_dye(rng), middle[0], middle[1] - 0.18 * scale, *rng.uniform(3, 10, 2))


def _mug(canvas: Canvas, rng: np.random.Generator) -> None:
    (x, y), radius, glaze = np.divide(_SIZE, 2) + rng.normal(0, 7, 2), rng.uniform(22, 32), _dye(rng)
    canvas.oval(SHADOW, x + 4, y + radius + 3, 1.3 * radius, 0.45 * radius)
    turns = np.linspace(-np.pi / 2, np.pi / 2, 12)
    handle = np.stack([x + radius * (0.9 + 0.7 * np.cos(turns)), y + 0.6 * radius * np.sin(turns)], 1)
    canvas.line(glaze, 0.22 * radius, *handle.ravel())
    canvas.box(glaze, x - radius, y - radius, 2 * radius, 2 * radius)
    canvas.oval(glaze, x, y + radius, radius, 0.35 * radius)
    canvas.oval("#eeece4", x, y - radius, radius, 0.35 * radius)
    canvas.oval("#4a2f1d", x, y - 0.96 * radius, 0.85 * radius, 0.25 * radius)
    canvas.line((255, 255, 255, 90), 3, x - 0.6 * radius, y - 0.5 * radius, x - 0.6 * radius, y + radius)


def _dye(rng: np.random.Generator) -> Colour:
    return tuple(levels(rng.uniform(40, 200) + rng.normal(0, 40, 3)).tolist())
