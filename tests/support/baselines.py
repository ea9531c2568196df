"""A small real baseline, fitted on generated images."""

import functools

import numpy as np
from PIL import Image

from oddframe.config.images import ImageSettings
from oddframe.imaging.prepare import prepare
from oddframe.imaging.preprocessing import Preprocessing


def normal_images(count, seed=1, side=32):
    """Independent pictures of coloured waves with a little sensor noise, as (count, side, side, 3)."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices((side, side))[..., None] / side
    images = np.empty((count, side, side, 3), np.uint8)
    for image in images:
        down, across, phase = random.normal(0, 6, (3, 4))
        waves = np.sin(rows * down + columns * across + phase)
        colours = random.normal(0, 14, (4, 1)) + random.normal(0, 5, (4, 3))
        grain = random.normal(0, 1.5, (side, side, 1)) + random.normal(0, 0.5, (side, side, 3))
        image[:] = (random.normal(125, 10, 3) + waves @ colours + grain).round().clip(0, 255)
    return images


def camera_frames(count, seed=1, side=64):
    """One fixed view in time order, with a square that circles in it and light that wanders."""
    random = np.random.default_rng(seed)
    background = normal_images(1, seed=7, side=side)[0] + np.kron(
        np.random.default_rng(7).normal(0, 20, (8, 8, 1)), np.ones((side // 8, side // 8, 1))
    )
    frames = np.empty((count, side, side, 3), np.uint8)
    for time, frame in enumerate(frames):
        pixels = background * (1 + 0.03 * np.sin(time / 40)) + random.normal(0, 1.5, (side, side, 1))
        top, left = (round(side * (0.4 + 0.3 * wave(time / 15))) for wave in (np.sin, np.cos))
        pixels[top : top + side // 8, left : left + side // 8] *= 0.6
        frame[:] = pixels.round().clip(0, 255)
    return frames


def prepared(images, preprocessing=None):
    return [prepare(image, preprocessing or Preprocessing(), ImageSettings()) for image in images]


@functools.cache
def tiny_baseline():
    """Finds `normal_images` normal, and gives constant and noise images S > 0."""
    from oddframe.baselines.fitting.frames import fit

    return fit(prepared(normal_images(300, seed=0)), Preprocessing(), device="cpu")


def part_images(count, seed=1, flawed=False):
    """One patterned object that never lies quite in the same place, 64 pixels wide."""
    random = np.random.default_rng(seed)
    pattern = np.kron(np.random.default_rng(3).uniform(40, 220, (9, 9, 1)), np.ones((64, 64, 3)))
    images = np.empty((count, 64, 64, 3), np.uint8)
    for image in images:
        how = {"angle": random.normal(0, 1.5), "translate": tuple(random.normal(0, 5, 2))}
        moved = Image.fromarray(pattern.astype(np.uint8)).rotate(**how).crop((32, 32, 544, 544)).reduce(8)
        image[:] = (np.array(moved) + random.normal(0, 5, (64, 64, 1))).round().clip(0, 255)
        if flawed:
            image[40:46, 12:18] = 255, 0, 40
    return images
