"""Whether the scorer keeps up with its pool, which on a GPU is all that should limit it."""

import time

import imagecodecs
import numpy as np

from benchmarks.tables import markdown
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.images import ImageSettings
from oddframe.imaging.pool import Pool
from tests.support.data import image_set


def rate(outcomes):
    began = time.perf_counter()
    return sum(1 for _ in outcomes) / (time.perf_counter() - began)


def main():
    pixels = image_set("cifar10_test")
    scorer = Scorer(fit_images(list(pixels), ImageSettings(), time_budget=12))
    images = [bytes(imagecodecs.png_encode(image)) for image in pixels] * 3
    rows = []
    for workers in (4, None):
        with Pool(ImageSettings(), workers) as pool:
            rate(score_images(images[:4000], scorer, pool))
            rounds = [
                (
                    rate(pool.map(images, scorer.baseline.preprocessing)),
                    rate(score_images(images, scorer, pool)),
                )
                for _ in range(3)
            ]
            alone, whole = np.median(rounds, axis=0)
        rows.append(
            {
                "Workers": pool.workers,
                "The pool alone, images a second": f"{alone:,.0f}",
                "With the scorer": f"{whole:,.0f}",
                "Share": f"{whole / alone:.0%}",
            }
        )
    print(markdown(rows))


if __name__ == "__main__":
    main()
