"""The model families by name, and the sizes and schedules that each offers."""

from collections.abc import Mapping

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
