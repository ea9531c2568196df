"""Fits the network's weights to examples."""

import numpy as np
import torch
from torch.nn import functional

from oddframe.detectors.camera.network import CLASSES, logits, standardised

_CELL, _REGION, _PICTURE = 48, 48, 96
_BATCH, _RATE, _DECAY, _DROPOUT, _JITTER = 256, 5e-3, 0.08, 0.1, 0.15


def fitted(maps, whole, classes, chances, steps, seed=0):
    """`chances` says how often each example is drawn."""
    torch.manual_seed(seed)
    sample = torch.randperm(len(maps))[:10_000]
    weights = {}
    for name, values in (("maps", maps[sample].flatten(0, 1)), ("whole", whole[sample])):
        weights[f"{name}.mean"] = mean = values.float().mean(0)
        weights[f"{name}.scale"] = (values - mean).abs().mean(0) + 0.01
    maps = torch.cat([standardised(weights, "maps", part).bfloat16() for part in maps.split(500)])
    whole = standardised(weights, "whole", whole)
    shapes = {
        "cell": (maps.shape[2], _CELL),
        "region": (2 * _CELL, _REGION),
        "picture": (_CELL + 2 * _REGION + whole.shape[1], _PICTURE),
        "classes": (_PICTURE, len(CLASSES)),
    }
    layers = torch.nn.ModuleDict({name: torch.nn.Linear(*shape) for name, shape in shapes.items()})
    weights |= dict(layers.named_parameters())
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps, pct_start=0.1)
    draws = np.random.default_rng(seed).choice(len(maps), (steps, _BATCH), p=chances / chances.sum())
    for rows in torch.from_numpy(draws):
        # Every camera has offsets of its own, which the network must not lean on.
        gains, offsets = (_JITTER * torch.randn(2, _BATCH, 1, maps.shape[2])).bfloat16()
        values = whole[rows] + 2 * _JITTER * torch.randn(_BATCH, whole.shape[1])
        with torch.autocast("cpu"):
            shown = torch.addcmul(offsets, maps.index_select(0, rows), 1 + gains)
            judged = logits(weights, shown, values, _DROPOUT).float()
        # Whether there is a fault matters more than which.
        faulty = judged[:, 1:].logsumexp(1) - judged[:, 0]
        loss = functional.binary_cross_entropy_with_logits(faulty, (classes[rows] > 0).float())
        optimiser.zero_grad()
        (loss + functional.cross_entropy(judged, classes[rows])).backward()
        optimiser.step()
        schedule.step()
    return {name: each.detach() for name, each in weights.items()}
