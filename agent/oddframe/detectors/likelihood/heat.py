"""Where in a frame the model spent more bits, or fewer, than it does there on normal frames."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

_LEAST_SPREAD = 0.15
"""Bits per dimension, so that a place which never varied does not glow at the least change."""
_CALM = 0.99
"""The share of a normal frame's pixels that stay dark."""


class Heat(NamedTuple):
    usual: Tensor
    margin: Tensor

    @classmethod
    def fit(cls, pixel_bits: Tensor) -> Heat:
        bits = _smoothed(pixel_bits)
        usual = bits.median(0).values
        distances = (bits - usual).abs()
        spread = distances.square().mean(0).sqrt() + _LEAST_SPREAD
        return cls(usual, spread * (distances / spread).quantile(_CALM).clamp(min=2))

    def __call__(self, pixel_bits: Tensor) -> Tensor:
        """0 within the normal margin, and 255 from three times as far."""
        distances = (_smoothed(pixel_bits) - self.usual).abs() / self.margin
        return ((distances - 1) / 2).nan_to_num(1).clamp(0, 1).mul(255).round().byte()


def _smoothed(pixel_bits: Tensor) -> Tensor:
    return functional.avg_pool2d(pixel_bits[:, None], 3, 1, 1, count_include_pad=False)[:, 0]
