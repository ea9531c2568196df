"""The public evaluation data, which is kept outside the repository."""

import os
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("ODDFRAME_DATA", ROOT.parent / "shared" / "data"))


def image_set(name):
    return np.load(DATA / "sets" / f"{name}.npz")["images"]


def constant_images(count, seed=0):
    """The paper's Constant set: one random colour an image."""
    colours = np.random.default_rng(seed).integers(0, 256, (count, 1, 1, 3), dtype=np.uint8)
    return np.broadcast_to(colours, (count, 32, 32, 3)).copy()


def noise_images(count, seed=0):
    """The paper's Noise set."""
    return np.random.default_rng(seed).integers(0, 256, (count, 32, 32, 3), dtype=np.uint8)
