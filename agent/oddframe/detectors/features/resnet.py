"""ResNet-18 and its like, from weights in timm's layout.

The libraries that define it take seconds to import, and do not fold its normalisations into the convolutions.
"""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile

import torch
from torch import Tensor
from torch.nn import functional

_EPSILON = 1e-5


class ResNet:
    def __init__(self, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype) -> None:
        self._layers = {}
        for name in (key.removesuffix(".weight") for key, value in weights.items() if value.ndim == 4):
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + _EPSILON).sqrt()
            kernel = weights[f"{name}.weight"] * gain[:, None, None, None]
            bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
            self._layers[name] = (
                kernel.to(device, dtype, memory_format=torch.channels_last),
                bias.to(device, dtype),
            )

    def stages(self, pixels: Tensor) -> Iterator[Tensor]:
        """The map after each of the four stages. A stage runs only when it is asked for."""
        hidden = functional.max_pool2d(self._convolve("conv1", pixels, 2), 3, 2, 1).relu_()
        for stage in range(1, 5):
            blocks = (f"layer{stage}.{block}" for block in count())
            for block in takewhile(lambda name: f"{name}.conv1" in self._layers, blocks):
                shrinks = f"{block}.downsample.0" in self._layers
                inner = self._convolve(f"{block}.conv1", hidden, 2 if shrinks else 1).relu_()
                shortcut = self._convolve(f"{block}.downsample.0", hidden, 2) if shrinks else hidden
                hidden = self._convolve(f"{block}.conv2", inner, 1).add_(shortcut).relu_()
            yield hidden

    def _convolve(self, name: str, hidden: Tensor, stride: int) -> Tensor:
        kernel, bias = self._layers[name]
        return functional.conv2d(hidden, kernel, bias, stride, kernel.shape[-1] // 2)
