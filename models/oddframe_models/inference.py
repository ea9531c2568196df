"""Scoring images as fast as the device allows."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.errors import ModelError
from oddframe_models.layers import narrowed
from oddframe_models.local import Local
from oddframe_models.replay import Replayer

_CPU_CHUNK = 16
"""Larger chunks leave the cache."""
_KEPT_BYTES = 30 << 20
_MOST_BITS = 8.0
_MOST_REPEATS = 0.2
_LEAST_DRIVERS = {"12": 525, "13": 580}
"""By CUDA's major version."""


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise ModelError(f"there is no device {name!r}; use auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ModelError(
            f"device {name!r} is not there: torch sees {torch.cuda.device_count()} GPUs; use cpu"
        )
    return torch.device(name)


def why_no_gpu() -> str | None:
    """Why "auto" is the CPU, on a machine or in an image that is meant to have a GPU."""
    # NVIDIA's driver makes the file, and its container runtime reads the variable from an image.
    expected = Path("/dev/nvidiactl").exists() or "NVIDIA_DRIVER_CAPABILITIES" in os.environ
    if not expected or torch.cuda.is_available():
        return None
    if not torch.version.cuda:
        return "this build of torch has no CUDA"
    major = torch.version.cuda.partition(".")[0]
    driver = f"driver {_LEAST_DRIVERS[major]} or later" if major in _LEAST_DRIVERS else "a driver as new"
    return (
        f"torch finds no GPU that it can use; its CUDA {torch.version.cuda} needs NVIDIA's {driver}, "
        "and a container needs to be given the GPU, as by --gpus all"
    )


class Runner:
    """Runs a model's own `assess`, with its convolutions in 16 bits where the device is faster at those.

    Rounding errors cancel over an ordinary image's pixels. They add up where the pixels repeat, and grow where the
    model is far from anything that it knows, so those images are scored in float32.
    """

    def __init__(self, model: Density, device: torch.device | str) -> None:
        self._model, self._device = model.eval(), torch.device(device)
        # Once glibc has freed a block this large it keeps freed memory, so a chunk's pages are not faulted in again.
        torch.empty(_KEPT_BYTES, dtype=torch.uint8)
        narrow = narrowed(model, self._device)
        self._narrow = self._prepare(narrow) if narrow else None
        mixes = isinstance(model, Local) and self._device.type == "cpu"
        self.group: Hashable = tuple(model.size.items()) if mixes else id(self)
        """Runners of one group can share a call of `run_each`."""

    @torch.inference_mode()
    def __call__(self, images: NDArray[np.uint8]) -> Assessment:
        """Score (N, 32, 32, 3) pixels. The result is on the CPU."""
        if not len(images):
            return Assessment(*(column[:0] for column in self(np.zeros((1, SIDE, SIDE, 3), np.uint8))))
        pixels = _as_tensor(images)
        if self._narrow is None:
            return _joined(self._exact(pixels))
        varied = torch.from_numpy(_repeats(images) < _MOST_REPEATS)
        if not varied.any():
            return _joined(self._exact(pixels))
        narrow = _joined(self._narrow(pixels if varied.all() else pixels[varied]))
        trusted = varied.masked_scatter(varied, narrow.nll < _MOST_BITS)
        if trusted.all():
            return narrow
        exact = _joined(self._exact(pixels[~trusted]))
        result = Assessment(*(column.new_empty(len(pixels), *column.shape[1:]) for column in exact))
        for column, narrow_part, exact_part in zip(result, narrow, exact, strict=True):
            column[trusted], column[~trusted] = narrow_part[trusted[varied]], exact_part
        return result

    @cached_property
    def _exact(self) -> Callable[[Tensor], list[Assessment]]:
        return self._prepare(self._model)

    def _prepare(self, model: Density) -> Callable[[Tensor], list[Assessment]]:
        if self._device.type == "cuda":
            return Replayer(model, self._device)
        return lambda pixels: [model.assess(chunk) for chunk in torch.split(pixels, _CPU_CHUNK)]


@torch.inference_mode()
def run_each(runners: Sequence[Runner], images: NDArray[np.uint8]) -> Assessment:
    """Each image by its own runner. A pass costs as much as three images, and live cameras bring one each."""
    if len(set(runners)) == 1:
        return runners[0](images)
    models, pixels = [cast("Local", runner._model) for runner in runners], _as_tensor(images)
    chunks = (slice(at, at + _CPU_CHUNK) for at in range(0, len(images), _CPU_CHUNK))
    return _joined([Local.assess_each(models[chunk], pixels[chunk]) for chunk in chunks])


def _as_tensor(images: NDArray[np.uint8]) -> Tensor:
    return torch.from_numpy(np.require(images, np.uint8, ["C", "W"])).permute(0, 3, 1, 2)


def _joined(parts: list[Assessment]) -> Assessment:
    return Assessment(*(torch.cat(column) for column in zip(*parts, strict=True)))


def _repeats(images: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The share of pixels with the colour of one 4 up or left. Black and white, a tail's mass, are not counted."""
    planes = images[:, ::4, ::4].astype(np.int32)
    colours = planes[..., 0] << 16 | planes[..., 1] << 8 | planes[..., 2]
    here = colours[:, 1:, 1:]
    repeated = (here == colours[:, :-1, 1:]) | (here == colours[:, 1:, :-1])
    return np.asarray((repeated & (here != 0) & (here != 0xFFFFFF)).mean((1, 2)))
