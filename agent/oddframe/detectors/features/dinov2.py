"""DINOv2 with registers (Darcet et al. 2024) on a shrunk view, from weights in timm's layout."""

from collections.abc import Mapping
from itertools import count, takewhile

import torch
from torch import Tensor
from torch.nn import functional

_PATCHES_A_SIDE = 10
"""With 8 it tells kinds of object apart no better than ResNet-18. With 16 it costs three times as much."""
_EPSILON, _HEAD_FEATURES = 1e-6, 64


class Dinov2:
    def __init__(self, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype) -> None:
        trained = round(weights["pos_embed"].shape[1] ** 0.5)
        places = shrunk(weights["pos_embed"].mT.reshape(1, -1, trained, trained), _PATCHES_A_SIDE)
        self._places = places.flatten(2).mT.to(device, dtype)
        self._first = torch.cat([weights["cls_token"], weights["reg_token"]], 1).to(device, dtype)
        self._weights = {name: each.to(device, dtype) for name, each in weights.items()}
        self.side = _PATCHES_A_SIDE * weights["patch_embed.proj.weight"].shape[-1]
        blocks = (f"blocks.{number}" for number in count())
        self._blocks = list(takewhile(lambda name: f"{name}.norm1.weight" in weights, blocks))

    def class_token(self, pixels: Tensor) -> Tensor:
        """(images, features), of images that have its `side`."""
        kernel, bias = self._layer("patch_embed.proj")
        patches = functional.conv2d(pixels, kernel, bias, kernel.shape[-1]).flatten(2).mT + self._places
        hidden = torch.cat([self._first.expand(len(pixels), -1, -1), patches], 1)
        for block in self._blocks:
            heads = self._linear(f"{block}.attn.qkv", self._norm(f"{block}.norm1", hidden))
            query, key, value = heads.view(*heads.shape[:2], 3, -1, _HEAD_FEATURES).permute(2, 0, 3, 1, 4)
            if block == self._blocks[-1]:  # Nothing reads the other tokens after it.
                query, hidden = query[:, :, :1], hidden[:, :1]
            mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            hidden = hidden.addcmul(
                self._linear(f"{block}.attn.proj", mixed), self._weights[f"{block}.ls1.gamma"]
            )
            inner = functional.gelu(self._linear(f"{block}.mlp.fc1", self._norm(f"{block}.norm2", hidden)))
            hidden = hidden.addcmul(
                self._linear(f"{block}.mlp.fc2", inner), self._weights[f"{block}.ls2.gamma"]
            )
        return self._norm("norm", hidden[:, 0]).float()

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, name: str, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, *self._layer(name))

    def _norm(self, name: str, hidden: Tensor) -> Tensor:
        return functional.layer_norm(hidden, hidden.shape[-1:], *self._layer(name), _EPSILON)


def shrunk(maps: Tensor, side: int) -> Tensor:
    return functional.interpolate(maps, side, mode="bicubic", antialias=True)
