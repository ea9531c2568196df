"""The things that move through the simulated scenes."""

from PIL import Image

from oddframe.demo.drawing import SHADOW, Canvas


def car(paint: str, lamps: str) -> Image.Image:
    canvas = Canvas((64, 52))
    canvas.oval(SHADOW, 32, 46, 32, 6)
    for x in (7, 47):
        canvas.box("#17181a", x, 36, 10, 13, 2)
    canvas.shape(paint, 8, 22, 15, 4, 49, 4, 56, 22)
    canvas.shape("#27343f", 13, 20, 18, 8, 46, 8, 51, 20)
    canvas.box(paint, 4, 21, 56, 21, 5)
    canvas.box("#26282b", 5, 37, 54, 6, 3)
    canvas.box("#e4e2d6", 25, 31, 14, 4)
    for x in (7, 46):
        canvas.box(lamps, x, 26, 11, 5, 2)
    return canvas.sprite()


def lorry(paint: str) -> Image.Image:
    canvas = Canvas((76, 96))
    canvas.oval(SHADOW, 38, 90, 38, 6)
    for x in (7, 55):
        canvas.box("#17181a", x, 76, 14, 17, 2)
    canvas.box(paint, 4, 2, 68, 74, 2)
    for x in (12, 30, 38, 46, 64):
        canvas.line("#55595e", 0.8, x, 5, x, 73)
    canvas.box("#2b2d30", 5, 76, 66, 7)
    for x in (7, 60):
        canvas.box("#d2352b", x, 77, 9, 4)
    return canvas.sprite()


def parcel(card: str, width: int, height: int) -> Image.Image:
    canvas = Canvas((width + 4, height + 4))
    canvas.box(SHADOW, 4, 4, width, height, 2)
    canvas.box(card, 0, 0, width, height, 1)
    canvas.box("#d9c08f", 0, height / 2 - 3, width, 6)
    canvas.box("#f1f0ea", 4, 3, 19, 11)
    for x in (6, 8, 9.3, 12, 14, 15.3, 18, 20):
        canvas.line("#222222", 0.7, x, 5, x, 12)
    return canvas.sprite()


def worker(vest: str) -> Image.Image:
    canvas = Canvas((20, 46))
    canvas.oval(SHADOW, 10, 43, 10, 3)
    canvas.line("#232c42", 4, 8, 26, 6, 43)
    canvas.line("#232c42", 4, 12, 26, 14, 43)
    canvas.box("#39465e", 2, 12, 16, 14, 3)
    canvas.box(vest, 5, 10, 10, 18, 3)
    canvas.box("#dfe3e4", 5, 20, 10, 2)
    canvas.oval("#c79878", 10, 7, 3.5, 4)
    canvas.oval("#f2f2ee", 10, 4, 4.2, 2.8)
    return canvas.sprite()


def forklift(load: str) -> Image.Image:
    canvas = Canvas((84, 58))
    canvas.oval(SHADOW, 40, 54, 40, 4)
    canvas.box("#e9a51c", 3, 28, 46, 20, 5)
    canvas.line("#222428", 2, 15, 29, 16, 7, 38, 7, 46, 29)
    canvas.box("#e2672a", 23, 18, 9, 11, 3)
    canvas.oval("#f2f2ee", 28, 14, 3.5, 3.5)
    canvas.box("#2c2e33", 50, 2, 3, 48)
    canvas.box("#8a6a42", 54, 43, 28, 4)
    canvas.box(load, 55, 21, 26, 22, 1)
    for x in (14, 40):
        canvas.oval("#17181a", x, 48, 7, 7)
        canvas.oval("#8b8e92", x, 48, 3, 3)
    return canvas.sprite()
