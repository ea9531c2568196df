"""Images drawn from a baseline's model."""

import math

import torch
from PIL import Image

from oddframe.baselines.file import Baseline
from oddframe.errors import BaselineError
from oddframe_models.density import SIDE
from oddframe_models.errors import ModelError
from oddframe_models.families import restore
from oddframe_models.inference import pick_device

_GAP = 1
_ZOOM = 3


def sample_grid(baseline: Baseline, count: int, seed: int, device: str) -> Image.Image:
    try:
        model = restore(baseline.summary.model, baseline.manifest.size, baseline.part("model"))
        model.to(pick_device(device))
    except ModelError as error:
        raise BaselineError(str(error)) from error
    images = model.sample(count, torch.Generator().manual_seed(seed)).permute(0, 2, 3, 1).cpu().numpy()

    columns, pitch = math.ceil(math.sqrt(count)), SIDE + _GAP
    grid = Image.new("RGB", (columns * pitch + _GAP, math.ceil(count / columns) * pitch + _GAP), "white")
    for place, image in enumerate(images):
        grid.paste(Image.fromarray(image), (place % columns * pitch + _GAP, place // columns * pitch + _GAP))
    return grid.resize((grid.width * _ZOOM, grid.height * _ZOOM), Image.Resampling.NEAREST)
