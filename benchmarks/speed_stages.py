"""Each stage of scoring alone, beside its floor, in CPU seconds an image on one thread."""

import functools
import time

import imagecodecs
import numpy as np
import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.images import ImageSettings
from oddframe.imaging.compressors import codecs
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepare import prepare_all
from oddframe_models.families import PRESETS, build


def cpu_seconds():
    children = psutil.Process().children()
    return time.process_time() + sum(
        sum(child.cpu_times()[:2]) for child in children if "java" not in child.name()
    )


def cost(work, images, rounds=3, clock=time.process_time):
    """The median of a few rounds."""
    taken = []
    for _ in range(rounds):
        began = clock()
        work()
        taken.append((clock() - began) / images)
    return float(np.median(taken))


@functools.cache
def matrix_rate():
    matrix = torch.rand(1024, 1024)
    return 2 * 1024**3 / cost(lambda: matrix @ matrix, 1, rounds=9)


def plain_decode(kind):
    images = kind.repeated(kind.usual // 8)
    return cost(lambda: [kind.plain_decode(image).shape for image in images], len(images))


def stages(kind):
    """By stage: its cost, and its floor."""
    images, scorer = kind.repeated(kind.usual // 8), Scorer(kind.baseline, "cpu")
    jobs = [(image, kind.baseline.preprocessing) for image in images]
    frames = prepare_all(jobs, ImageSettings())
    views = [view for frame in frames for view in (frame.scene, frame.detail) if view is not None]
    prepare = cost(lambda: prepare_all(jobs, ImageSettings()), len(images))
    how = kind.baseline.preprocessing
    pool = [
        (codec, [frame.scene for frame in frames] if name in how.not_on_detail else views)
        for name, codec in codecs(how.wavelets).items()
    ]
    compress = cost(lambda: [list(map(codec.length, own)) for codec, own in pool], len(images))
    encode = cost(lambda: [list(map(codec.encode, own)) for codec, own in pool], len(images))
    with FlopCounterMode(display=False) as counter:
        scorer.score(frames[:8])
    return {
        "decode and views": (prepare - compress, plain_decode(kind)),
        "compressors": (compress, encode),
        "model and surprise": (
            cost(lambda: scorer.score(frames), len(images)),
            counter.get_total_flops() / len(frames[:8]) / matrix_rate(),
        ),
    }


def scoring_alone(kind):
    """The pool and the model, as `oddframe score` runs them, with no broker and no database."""
    images, scorer = kind.repeated(kind.usual), Scorer(kind.baseline, "cpu")
    with Pool(ImageSettings()) as pool:
        list(score_images(images[: len(images) // 4], scorer, pool))
        return cost(
            lambda: list(score_images(images, scorer, pool)), len(images), rounds=1, clock=cpu_seconds
        )


@torch.inference_mode()
def papers_pipeline(kind):
    """Glow 3×32 in eager float32, and PNG. Its cost does not depend on its weights."""
    glow, images = build("glow", PRESETS["glow"]["paper"].size).eval(), kind.repeated(16)

    def score():
        pixels = np.stack([imagecodecs.png_decode(image) for image in images])
        glow.assess(torch.from_numpy(pixels).permute(0, 3, 1, 2))
        return [imagecodecs.png_encode(image, level=9) for image in pixels]

    return cost(score, len(images))
