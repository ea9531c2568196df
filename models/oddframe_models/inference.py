"""Scoring images as fast as the device allows."""

import numpy as np
import torch
from numpy.typing import NDArray

from oddframe_models.density import Assessment, Density
from oddframe_models.errors import ModelError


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
    def __init__(self, model: Density, device: torch.device | str) -> None:
        self._device = torch.device(device)
        self._model = model.to(self._device).eval()

    @torch.inference_mode()
    def __call__(self, images: NDArray[np.uint8]) -> Assessment:
        pixels = torch.tensor(images).permute(0, 3, 1, 2)
        parts = [self._model.assess(chunk.to(self._device)) for chunk in pixels.split(8)]
        return Assessment(*(torch.cat(column).cpu() for column in zip(*parts, strict=True)))
