"""The places that the simulated cameras look at."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from oddframe.demo import sprites
from oddframe.demo.drawing import SHADOW, Canvas, Lane, Scene

_PAINTS = ("#b8342c", "#e6e7e8", "#2d568f", "#31353a", "#9aa1a8", "#d9a62e", "#3d7058")
_CARDS = ("#b98a55", "#a87844", "#c79c68", "#e3e0d8")
_HORIZON = 78


def road(rng: Generator) -> Scene:
    canvas = Canvas(ground="#6c8a48")
    x: float
    y: float
    for row in range(_HORIZON):
        canvas.box((112 + row, 160 + row * 3 // 4, 218 + row // 4), 0, row, 320, 1)
    for x, y in rng.uniform((0, 8), (320, 40), (5, 2)):
        for dx, dy in rng.normal(0, (13, 2), (14, 2)):
            canvas.oval((255, 255, 255, 40), x + dx, y + dy, 13, 4)
    for colour, height in (("#8ba3b0", 22), ("#64866c", 10)):
        for x in range(0, 340, 42):
            canvas.shape(
                colour, x - 60, _HORIZON + 1, x, _HORIZON - height * rng.uniform(0.5, 1.2), x + 60, 79
            )
    for x, y, shade in rng.uniform((0, _HORIZON + 3, 0), (320, 240, 60), (2500, 3)):
        canvas.line((70 + int(shade), 100 + int(shade), 48), 0.7, x, y, x + 0.5, y - y / 80)

    def strip(colour: str, left: float, right: float, near: float = 1, far: float = 0.03) -> None:
        corners = ((left, far), (right, far), (right, near), (left, near))
        canvas.shape(colour, *(value for side, scale in corners for value in _on_road(side, scale)))

    strip("#a09782", -150, 150)
    strip("#5d5f64", -134, 134)
    for side in (-124, 120):
        strip("#dcdcd4", side, side + 4)
    for distance in range(14):
        strip("#e0c050", -2.5, 2.5, 1 / (1 + distance), 1 / (1.45 + distance))
    for scale in np.sort(rng.uniform(0.06, 0.62, 26)):
        x, y = _on_road(rng.choice((-1, 1)) * rng.uniform(230, 480), scale)
        canvas.oval(SHADOW, x + 12 * scale, y, 42 * scale, 8 * scale)
        canvas.line("#4d3b2a", 8 * scale + 0.4, x, y, x, y - 70 * scale)
        for dx, dy in rng.normal(0, (17, 19), (90, 2)):
            leaf = (int(48 - dy / 2 - dx / 4), int(92 - dy * 0.8 - dx / 3 + rng.uniform(-12, 12)), 44)
            canvas.oval(leaf, x + dx * scale, y + (dy - 88) * scale, 9 * scale, 8 * scale)

    def drive(side: float, away: bool, gone: float) -> tuple[float, float, float]:
        scale = 1 / (0.7 + 13 * (gone if away else 1 - gone))
        return *_on_road(side, scale), 1.25 * scale

    leaving = [sprites.car(paint, "#d2352b") for paint in _PAINTS] + [sprites.lorry("#d8dadb")]
    coming = [sprites.car(paint, "#f6f3da") for paint in _PAINTS]
    lanes = [
        Lane(leaving, partial(drive, 62, True), 12, 2.6),
        Lane(coming, partial(drive, -62, False), 11, 2.2),
    ]
    return Scene(canvas.backdrop(rng), lanes, rng)


def _on_road(side: float, scale: float) -> tuple[float, float]:
    return 168 + side * scale, _HORIZON - 3 + 166 * scale


def conveyor(rng: Generator) -> Scene:
    canvas = Canvas(ground="#8d938f")
    y: float
    for place in range(0, 320, 40):
        canvas.line("#767c79", 0.8, place, 0, place, 240)
        canvas.line("#767c79", 0.8, 0, place + 14, 320, place + 14)
    for y in (52, 184):
        canvas.box("#e2b92c", 0, y, 320, 7)
        for x in range(0, 330, 14):
            canvas.shape("#26272a", x, y, x + 7, y, x + 1, y + 7, x - 6, y + 7)
    canvas.box(SHADOW, 0, 80, 320, 92)
    canvas.box("#2e62a3", 0, 74, 320, 92)
    canvas.box("#24272b", 0, 83, 320, 74)
    for x in range(0, 320, 9):
        canvas.box("#70777e", x, 84, 7, 72, 2)
        canvas.line("#aeb5ba", 1.2, x + 2.4, 85, x + 2.4, 155)
    for x in range(12, 320, 36):
        for y in (78.5, 161.5):
            canvas.oval("#c9d2dc", x, y, 1.6, 1.6)
    for x in (14, 62, 110):
        canvas.box(SHADOW, x + 3, 9, 40, 36, 3)
        canvas.box(str(rng.choice(("#c2432f", "#2f7d55", "#d98a26"))), x, 6, 40, 36, 3)
        canvas.box((0, 0, 0, 90), x + 3, 9, 34, 30, 2)
        for dx, dy in rng.uniform((7, 13), (33, 35), (22, 2)):
            canvas.oval((200, 204, 208, 200), x + dx, dy, 2, 2)
    canvas.box(SHADOW, 223, 203, 72, 34, 3)
    canvas.box("#d5d7d3", 220, 199, 72, 34, 3)
    canvas.box("#15302a", 225, 204, 40, 23)
    canvas.text("#6fe0a0", 228, 209, 10, "LINE 2")
    canvas.oval("#c9302a", 278, 209, 5, 5)
    canvas.oval("#2f9d55", 278, 223, 4, 4)
    parcels = [sprites.parcel(card, *rng.integers((34, 32), (56, 56)).tolist()) for card in _CARDS * 3]
    lane = Lane(parcels, lambda gone: (380 * gone - 30, 149, 1), 6, 2.1)
    return Scene(canvas.backdrop(rng), [lane], rng)


def dock(rng: Generator) -> Scene:
    canvas = Canvas(ground="#96938b")
    canvas.box("#b9bdbd", 0, 0, 320, 122)
    for x in range(0, 320, 5):
        canvas.line("#9ba1a3", 1, x, 0, x, 106)
    canvas.box("#a34a35", 0, 0, 320, 12)
    canvas.box("#77756f", 0, 106, 320, 17)
    canvas.box(SHADOW, 0, 123, 320, 5)
    for number, x in enumerate((22, 127, 232)):
        canvas.box("#2a2c30", x - 4, 38, 74, 70)
        canvas.box("#4b463e", x, 42, 66, 64)
        for y in range(42, int(rng.choice((66, 102, 102))), 6):
            canvas.box("#3567a0", x, y, 66, 6)
            canvas.line("#244a78", 1, x, y, x + 66, y)
        canvas.box("#ecebe4", x + 24, 19, 18, 15, 2)
        canvas.text("#22252a", x + 29, 19, 13, str(number + 1))
        for side in (-7, 69):
            canvas.box("#e2b92c", x + side, 100, 4, 28, 2)
            canvas.line("#d9bb4a", 1.8, x + side + 2, 132, 160 + (x + side - 158) * 1.7, 240)
    for x, y in rng.uniform((0, 135), (320, 240), (40, 2)):
        canvas.oval((40, 38, 34, 16), x, y, rng.uniform(4, 24), rng.uniform(1, 4))
    for x, y, rows in ((96, 138, 2), (278, 142, 3)):
        canvas.box("#7d5f3a", x, y, 32, 4)
        for row, column in np.ndindex(rows, 2):
            canvas.box("#6d5233", x + 16 * column, y - 12 * (row + 1), 16, 12)
            canvas.box(str(rng.choice(_CARDS)), x + 16 * column + 0.6, y - 12 * row - 11.4, 14.8, 10.8)
    workers = [sprites.worker(vest) for vest in ("#e8742a", "#cfe032")]
    lanes = [
        Lane([sprites.forklift(card) for card in _CARDS], lambda gone: (420 * gone - 50, 214, 1), 7, 9),
        Lane(workers, lambda gone: (335 - 350 * gone, 152 + 14 * gone, 0.85), 15, 8),
        Lane(workers, lambda gone: (350 * gone - 15, 236 - 8 * gone, 1.15), 13, 11),
    ]
    return Scene(canvas.backdrop(rng), lanes, rng)


SCENES: dict[str, Callable[[Generator], Scene]] = {"road": road, "conveyor": conveyor, "dock": dock}
