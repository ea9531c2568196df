"""CPU time from an image's bytes to its views and lengths, through the pool, beside the codecs alone."""

import time

import imagecodecs
import numpy as np
import psutil
from PIL import Image

from oddframe.config.images import ImageSettings
from oddframe.imaging.compressors import CODECS
from oddframe.imaging.pool import Pool
from oddframe.imaging.recipe import Recipe
from tests.support.data import DATA, image_set
from tests.support.pictures import saved

ROUNDS = 3


def cpu_seconds():
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(pool, images, plain_decode):
    """Milliseconds an image: the best of alternating rounds, so that a busy machine slows each alike."""
    rounds = []
    for _ in range(ROUNDS):
        marks = [cpu_seconds()]
        frames = list(pool.map(images, Recipe()))
        marks.append(cpu_seconds())
        for image in images:
            plain_decode(image)
        marks.append(cpu_seconds())
        views = [view for frame in frames for view in (frame.scene, frame.detail) if view is not None]
        for codec in CODECS.values():
            list(map(codec.encode, views))
        rounds.append(np.diff([*marks, cpu_seconds()]))
    return np.min(rounds, axis=0) / len(images) * 1000


def main():
    photo = Image.open(DATA / "formats/exif_orientation/Landscape_1.jpg")
    cases = {"32×32 PNG": [saved(image) for image in image_set("cifar10_test")[:1000]]}
    for name, size, count in (
        ("224×224", (224, 224), 300),
        ("1080p", (1920, 1080), 60),
        ("4K", (3840, 2160), 20),
    ):
        cases[f"{name} JPEG"] = [saved(photo.resize(size), "JPEG", quality=85)] * count

    print("| Input | Bytes | Pool, ms | Plain decode, ms | Compressors, ms | Pool ÷ decode | Pool ÷ both |")
    print("|---|---|---|---|---|---|---|")
    with Pool(ImageSettings(), workers=1) as pool:
        for name, images in cases.items():
            plain_decode = imagecodecs.png_decode if "PNG" in name else imagecodecs.jpeg8_decode
            whole, plain, compress = measure(pool, images, plain_decode)
            print(
                f"| {name} | {len(images[0]):,} | {whole:.2f} | {plain:.2f} | {compress:.2f} "
                f"| {whole / plain:.2f} | {whole / (plain + compress):.2f} |"
            )


if __name__ == "__main__":
    main()
