"""Scoring images as fast as the device allows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.errors import ModelError
from oddframe_models.layers import narrowed
from oddframe_models.replay import Replayer

_CPU_CHUNK = 8
"""Larger chunks leave the cache."""
_SAFE_IN_16_BITS = (1.5, 10.0)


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


class Runner:
    """Runs a model's own `assess`, with its convolutions in 16 bits where the device is faster at those.

    Sixteen bits are not enough for an image that the model finds almost free or wildly dear. Such an image is
    scored again in float32.
    """

    def __init__(self, model: Density, device: torch.device | str) -> None:
        self._model, self._device = model.eval(), torch.device(device)
        narrow = narrowed(model, self._device)
        self._narrow = self._prepare(narrow) if narrow else None

    @torch.inference_mode()
    def __call__(self, images: NDArray[np.uint8]) -> Assessment:
        """Score (N, 32, 32, 3) pixels. The result is on the CPU."""
        if not len(images):
            return Assessment(*(column[:0] for column in self(np.zeros((1, SIDE, SIDE, 3), np.uint8))))
        pixels = torch.from_numpy(np.require(images, np.uint8, ["C", "W"])).permute(0, 3, 1, 2)
        if self._narrow is None:
            return _joined(self._exact(pixels))
        result = _joined(self._narrow(pixels))
        low, high = _SAFE_IN_16_BITS
        again = ~((low < result.nll) & (result.nll < high))
        if again.any():
            for column, exact in zip(result, _joined(self._exact(pixels[again])), strict=True):
                column[again] = exact
        return result

    @cached_property
    def _exact(self) -> Callable[[Tensor], list[Assessment]]:
        return self._prepare(self._model)

    def _prepare(self, model: Density) -> Callable[[Tensor], list[Assessment]]:
        if self._device.type == "cuda":
            return Replayer(model, self._device)
        return lambda pixels: [model.assess(chunk) for chunk in pixels.split(_CPU_CHUNK)]


def _joined(parts: list[Assessment]) -> Assessment:
    return Assessment(*(torch.cat(column) for column in zip(*parts, strict=True)))
