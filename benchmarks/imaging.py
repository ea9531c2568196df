"""CPU time from an image's bytes to its views and lengths, beside the codecs alone."""

import io
import pickle
import time

import imagecodecs
import numpy as np
from PIL import Image

from oddframe.config.images import COMPRESSORS, ImageSettings
from oddframe.imaging.compressors import lengths
from oddframe.imaging.prepare import prepare
from oddframe.imaging.recipe import Recipe
from tests.support.data import DATA, image_set

ROUNDS = 7


def encoded(image, form, **options):
    out = io.BytesIO()
    image.save(out, form, **options)
    return out.getvalue()


def milliseconds(work, inputs):
    """For each function, its best round. Rounds alternate, so that a busy machine slows all alike."""
    rounds = np.empty((ROUNDS, len(work)))
    for turn, which in np.ndindex(rounds.shape):
        start = time.process_time()
        for each in inputs:
            work[which](each)
        rounds[turn, which] = (time.process_time() - start) / len(inputs) * 1000
    return rounds.min(axis=0)


def main():
    settings = ImageSettings()
    recipe = Recipe.of(settings)
    photo = Image.open(DATA / "formats/exif_orientation/Landscape_1.jpg")
    cases = {"32×32 PNG": [encoded(Image.fromarray(x), "PNG") for x in image_set("cifar10_test")[:200]]}
    for name, size, count in (
        ("224×224", (224, 224), 50),
        ("1080p", (1920, 1080), 10),
        ("4K", (3840, 2160), 3),
    ):
        cases[f"{name} JPEG"] = [encoded(photo.resize(size), "JPEG", quality=85)] * count

    print("| Input | Bytes | Prepared, ms | Plain decode, ms | Compressors, ms | Over decode | Over both |")
    print("|---|---|---|---|---|---|---|")
    for name, images in cases.items():
        frames = {image: prepare(image, recipe, settings) for image in set(images)}
        views = {image: [v for v in (f.scene, f.detail) if v is not None] for image, f in frames.items()}
        whole, plain, compress = milliseconds(
            [
                lambda image: pickle.dumps(prepare(image, recipe, settings)),
                imagecodecs.png_decode if "PNG" in name else imagecodecs.jpeg8_decode,
                lambda image, views=views: [lengths(view, COMPRESSORS) for view in views[image]],
            ],
            images,
        )
        print(
            f"| {name} | {len(images[0]):,} | {whole:.2f} | {plain:.2f} | {compress:.2f} "
            f"| {whole / plain:.2f}× | {whole / (plain + compress):.2f}× |"
        )


if __name__ == "__main__":
    main()
