"""A canvas for the simulated scenes, and the things that move over it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from oddframe.demo.faults import levels

SIZE = (320, 240)
_OVERSAMPLE = 3

Colour = str | tuple[int, ...]
SHADOW = (0, 0, 0, 70)


class Canvas:
    """Takes coordinates in final pixels, and draws larger so that edges come out smooth."""

    def __init__(self, size: tuple[int, int] = SIZE, ground: Colour | None = None) -> None:
        large = (size[0] * _OVERSAMPLE, size[1] * _OVERSAMPLE)
        self._image = Image.new("RGB", large, ground) if ground else Image.new("RGBA", large)
        self._draw = ImageDraw.Draw(self._image, "RGBA")

    def box(self, colour: Colour, x: float, y: float, width: float, height: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle(_large(x, y, x + width, y + height), radius * _OVERSAMPLE, colour)

    def oval(self, colour: Colour, x: float, y: float, across: float, down: float) -> None:
        self._draw.ellipse(_large(x - across, y - down, x + across, y + down), colour)

    def shape(self, colour: Colour, *points: float) -> None:
        self._draw.polygon(_large(*points), colour)

    def line(self, colour: Colour, width: float, *points: float) -> None:
        self._draw.line(_large(*points), colour, round(width * _OVERSAMPLE))

    def text(self, colour: Colour, x: float, y: float, height: float, words: str) -> None:
        self._draw.text((x * _OVERSAMPLE, y * _OVERSAMPLE), words, colour, font_size=height * _OVERSAMPLE)

    def sprite(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLE)

    def backdrop(self, rng: np.random.Generator) -> Image.Image:
        """With stains and grain at several scales, and a lens's darker corners."""
        light = np.ones(SIZE[::-1], np.float32)
        for cells, depth in ((6, 0.025), (24, 0.015), (100, 0.015), (200, 0.015)):
            stains = Image.fromarray(rng.standard_normal((cells * 3 // 4, cells), np.float32))
            light += depth * np.asarray(stains.resize(SIZE, Image.Resampling.BICUBIC))
        y, x = np.ogrid[-1 : 1 : SIZE[1] * 1j, -1 : 1 : SIZE[0] * 1j]
        light *= 1 - 0.09 * (x**2 + y**2)
        return Image.fromarray(levels(np.asarray(self.sprite()) * light[..., None]))


@dataclass(frozen=True)
class Lane:
    """Things that follow one path, one every `every` seconds or so, each taking `seconds` over it."""

    sprites: Sequence[Image.Image]
    path: Callable[[float], tuple[float, float, float]]
    """From the share of the way gone to the middle of the thing's foot, and its scale."""
    seconds: float
    every: float


class Scene:
    def __init__(self, backdrop: Image.Image, lanes: Sequence[Lane], rng: np.random.Generator) -> None:
        self._backdrop, self._lanes = backdrop, lanes
        self._chances = rng.random((len(lanes), 1009, 2)).tolist()

    def at(self, time: float) -> Image.Image:
        things = []
        for lane, chances in zip(self._lanes, self._chances, strict=True):
            for turn in range(int((time - lane.seconds) // lane.every) - 1, int(time // lane.every) + 1):
                delay, choice = chances[turn % len(chances)]
                gone = (time - (turn + delay / 2) * lane.every) / lane.seconds
                if 0 <= gone <= 1:
                    things.append((*lane.path(gone), lane.sprites[int(choice * len(lane.sprites))]))
        picture = self._backdrop.copy()
        for x, y, scale, sprite in sorted(things, key=lambda thing: thing[1]):
            width, height = (max(round(side * scale), 1) for side in sprite.size)
            sized = sprite.resize((width, height), Image.Resampling.BILINEAR)
            picture.paste(sized, (round(x - width / 2), round(y - height)), sized)
        return picture


def _large(*values: float) -> list[float]:
    return [value * _OVERSAMPLE for value in values]
