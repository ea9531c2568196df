"""Streams of photos, clean and drifted."""

import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.support.data import DATA

DRIFTED = 200
_BURST_EVERY, _BURST_PICTURES = 500, (4, 24)


def by_class(photos, depth):
    found = defaultdict(list)
    for path in sorted(photos.rglob("*.jpg")):
        found[path.relative_to(photos).parts[depth]].append(path)
    return dict(sorted(found.items()))


def shuffled(classes, draw):
    paths = [path for each in classes.values() for path in each]
    return draw.sample(paths, len(paths))


def mixed(normal, others, share, draw):
    others = iter(others)
    return [next(others, each) if draw.random() < share else each for each in normal]


def resampled(features, count, draw, *, bursts=True):
    """Places among the rows, shuffled again and again. In a burst, a user sends one picture's nearest neighbours."""
    directions, places = features / np.linalg.norm(features, axis=1, keepdims=True), []
    while len(places) < count:
        for place in draw.sample(range(len(features)), len(features)):
            burst = bursts and draw.random() < 1 / _BURST_EVERY
            nearest = np.argsort(-directions @ directions[place]).tolist() if burst else [place]
            places += nearest[: draw.randint(*_BURST_PICTURES)]
    return places[:count]


def saved(image, form="JPEG", quality=95):
    image.save(out := io.BytesIO(), form, quality=quality)
    return out.getvalue()


def _screenshot(photo, draw):
    page = Image.new("RGB", (photo.width, 2 * photo.width), "white")
    page.paste(photo.resize((photo.width * 3 // 4,) * 2), (photo.width // 8, photo.width // 4))
    for top in range(photo.width * 11 // 10, page.height, 22):
        words = "".join(draw.choices("abcdefghijklmnop    ", k=draw.randint(15, 45)))
        ImageDraw.Draw(page).text((16, top), words, "black", font_size=15)
    return page


def drifts(later, new, added, draw):
    """Changed pictures are saved without loss, so that only the change itself can be noticed."""
    files, pets = [path.read_bytes() for path in later], sorted((DATA / "uploads" / "pets").iterdir())
    photos = [Image.open(path).convert("RGB") for path in later]

    def each(change):
        return [saved(change(photo), "PPM") for photo in photos]

    swapped = each(lambda photo: Image.merge("RGB", photo.split()[::-1]))
    return {
        f"20% {new}": mixed(files, map(Path.read_bytes, shuffled({new: added}, draw)), 0.2, draw),
        "20% pets": mixed(files, map(Path.read_bytes, pets), 0.2, draw),
        "All turned by 90°": each(lambda photo: photo.rotate(90, expand=True)),
        "All turned by 180°": each(lambda photo: photo.rotate(180)),
        "All resized to half": each(lambda photo: photo.reduce(2)),
        "20% BGR": [one if draw.random() < 0.2 else other for one, other in zip(swapped, files, strict=True)],
        "20 pictures make 80%": mixed(files[20:], draw.choices(files[:20], k=DRIFTED), 0.8, draw),
        "One picture makes 50%": mixed(files, files[:1] * DRIFTED, 0.5, draw),
        "20% screenshots": mixed(
            files, (saved(_screenshot(photo, draw)) for photo in photos[::-1]), 0.2, draw
        ),
        "All JPEG 30": [saved(photo, quality=30) for photo in photos],
        "All BGR": swapped,
    }
