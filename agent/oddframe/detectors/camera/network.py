"""A small network that tells faults from healthy changes, given a frame's comparison with remembered looks.

It never sees pixels, only differences, so that one set of weights serves every camera. `python -m benchmarks.training`
rebuilds them.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib.resources import files

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from oddframe.imaging.look import COLUMNS, ROWS, Floats

CLASSES = (
    "healthy",
    "blurred",
    "covered",
    "moved",
    "noisy",
    "cast",
    "corrupted",
    "recompressed",
    "unfamiliar",
)
WEIGHTS = "network.safetensors"

Weights = Mapping[str, Tensor]

_PLACES = torch.cartesian_prod(torch.arange(ROWS), torch.arange(COLUMNS))
_AROUND = functional.normalize(((_PLACES[:, None] - _PLACES).abs().amax(2) <= 1).float(), p=1)
"""Averages each cell with those that touch it."""


def standardised(weights: Weights, name: str, values: Tensor) -> Tensor:
    """Large values are compressed, so that one of them cannot decide alone."""
    scores = (values - weights[f"{name}.mean"]) / weights[f"{name}.scale"]
    return scores * (1 + scores.abs()).rsqrt()


def logits(weights: Weights, maps: Tensor, whole: Tensor, dropout: float = 0.0) -> Tensor:
    """(frames, CLASSES) from standardised (frames, cells, maps) and (frames, values)."""

    def layer(name: str, values: Tensor) -> Tensor:
        return functional.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    cells = layer("cell", maps).relu()
    regions = layer("region", torch.cat([cells, _AROUND @ cells], 2)).relu()
    pooled = torch.cat([cells.mean(1), regions.mean(1), regions.max(1).values, whole], 1)
    hidden = layer("picture", functional.dropout(pooled, dropout, bool(dropout))).relu()
    return layer("classes", hidden)


@functools.cache
def shipped() -> Weights:
    stored = safetensors.torch.load(files(__package__).joinpath(WEIGHTS).read_bytes())
    return {name: each.float() for name, each in stored.items()}


def probabilities(weights: Weights, maps: Floats, whole: Floats) -> Floats:
    with torch.inference_mode():
        cells = standardised(weights, "maps", torch.from_numpy(maps)[None])
        judged = logits(weights, cells, standardised(weights, "whole", torch.from_numpy(whole)[None]))
        return np.asarray(judged[0].softmax(0).numpy())
