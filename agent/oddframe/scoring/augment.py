"""Keeps a model from learning a short clip by heart."""

import torch
from torch import Generator, Tensor

_MOVED = 3 / 8


def translate(images: Tensor, generator: Generator) -> Tensor:
    """Shift some of the images by a random offset, mirrored at the edges."""
    count, _, side, _ = images.shape
    offsets = torch.randint(-side // 2, side // 2 + 1, (2, count, 1), generator=generator)
    offsets *= torch.rand(count, 1, generator=generator) < _MOVED
    last = side - 1
    rows, columns = last - (last - (torch.arange(side) + offsets).abs()).abs()
    return images.take_along_dim(rows[:, None, :, None], 2).take_along_dim(columns[:, None, None, :], 3)
