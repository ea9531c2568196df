"""The model families by name, and the sizes and schedules that each offers."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from oddframe_models import glow, local, pixelcnn
from oddframe_models.density import Density
from oddframe_models.errors import ModelError
from oddframe_models.schedule import Preset

_FAMILIES: dict[str, type[Density]] = {"local": local.Local, "glow": glow.Glow, "pixelcnn": pixelcnn.PixelCNN}

PRESETS: dict[str, dict[str, Preset]] = {
    "local": local.PRESETS,
    "glow": glow.PRESETS,
    "pixelcnn": pixelcnn.PRESETS,
}


def build(family: str, size: Mapping[str, int]) -> Density:
    """An untrained model, drawn from torch's global generator."""
    if family not in _FAMILIES:
        raise ModelError(f"there is no model family {family!r}; choose from {', '.join(_FAMILIES)}")
    return _FAMILIES[family](**size)


def restore(family: str, size: Mapping[str, int], weights: Mapping[str, NDArray[Any]]) -> Density:
    """A trained model, ready to score."""
    try:
        model = build(family, size)
        model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except (TypeError, RuntimeError) as error:
        raise ModelError(
            f"the weights do not fit this release's {family} model; fit a new baseline"
        ) from error
    return model.eval()
