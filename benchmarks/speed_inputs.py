"""What the speed benchmark feeds the agent, and the baselines that it scores with."""

import base64
import functools
import io
import json
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import safetensors.numpy
from PIL import Image

from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.images import fit_images
from oddframe.config.images import ImageSettings
from oddframe.demo.cameras import Camera
from tests.support.agents import pngs
from tests.support.data import image_set


class Input(NamedTuple):
    name: str
    size: tuple[int, int]
    usual: int
    """How many messages one measurement takes."""
    as_json: bool = False
    folder: Path | None = None
    """Of a real camera's JPEGs."""

    @classmethod
    def of(cls, folder):
        size = Image.open(io.BytesIO(_footage(folder)[0])).size
        return cls(f"{folder.name}, {size[0]}×{size[1]}", size, 400, folder=folder)

    @property
    def images(self):
        return _footage(self.folder) if self.folder else _images(self.size)

    @property
    def baseline(self):
        return _baseline(Input("", self.size, 0, folder=self.folder))

    def plain_decode(self, image):
        return (imagecodecs.png_decode if self.size == (32, 32) else imagecodecs.jpeg8_decode)(image)

    def repeated(self, count):
        return [self.images[index % len(self.images)] for index in range(count)]

    def messages(self, count):
        wrapped = list(map(_as_json, self.images)) if self.as_json else self.images
        return [wrapped[index % len(wrapped)] for index in range(count)]


SMALL = Input("32×32 PNG", (32, 32), 4000)
MEDIUM = Input("224×224 JPEG", (224, 224), 2000)
HD = Input("1080p JPEG", (1920, 1080), 400)
INPUTS = [
    SMALL,
    Input("32×32 PNG in JSON", (32, 32), 4000, as_json=True),
    MEDIUM,
    HD,
    Input("1080p JPEG in JSON", (1920, 1080), 400, as_json=True),
    Input("4K JPEG", (3840, 2160), 100),
]


def _as_json(image):
    return json.dumps({"image": base64.b64encode(image).decode()}).encode()


@functools.cache
def _images(size):
    """CIFAR-10, or a simulated camera at this size with sensor noise, at JPEG quality 85."""
    if size == (32, 32):
        return pngs(image_set("cifar10_test")[:3989])
    camera, rng = Camera("road"), np.random.default_rng(0)
    pixels = size[0] * size[1]
    noise = rng.normal(0, 2, 2 * pixels).round().astype(np.int16)
    frames = []
    for index in range(101 if pixels > 1e6 else 307):
        picture = np.asarray(
            Image.fromarray(camera.pixels(5 * index)).resize(size, Image.Resampling.BILINEAR)
        )
        grain = noise[rng.integers(pixels) :][:pixels].reshape(size[1], size[0], 1)
        frames.append(
            bytes(imagecodecs.jpeg8_encode((picture + grain).clip(0, 255).astype(np.uint8), level=85))
        )
    return frames


@functools.cache
def _footage(folder):
    """Forwards and then backwards, so that it loops without a jump."""
    frames = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))[:150]]
    return frames + frames[-2:0:-1]


@functools.cache
def _baseline(kind):
    normal = list(image_set("cifar10_train")[:10_000]) if kind.size == (32, 32) else kind.images
    return fit_images(normal, ImageSettings(), device="cpu")


def twins(baseline, count):
    """Baselines that differ in their hashes alone, and so share nothing at run time."""
    parts = {}
    for key, array in safetensors.numpy.load(baseline.to_bytes()).items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = array
    summaries = (baseline.summary.model_copy(update={"seed": seed}) for seed in range(count))
    return [
        Baseline.assemble(baseline.manifest.model_copy(update={"summary": each}), parts) for each in summaries
    ]
