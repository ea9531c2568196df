"""The separate judgements that surprise is made of, and their cross-fitting."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.detectors.features.neighbours import Neighbours
from oddframe.detectors.layout.upright import Upright
from oddframe.detectors.likelihood.clusters import Clusters
from oddframe.detectors.surprise.holdout import Split
from oddframe.detectors.surprise.tail import Floats

Witness = Clusters | Upright | Neighbours
_KINDS: dict[str, type[Witness]] = {
    "scene": Clusters,
    "detail": Clusters,
    "upright": Upright,
    "meaning": Neighbours,
}


def restore(name: str, arrays: Mapping[str, NDArray[Any]]) -> Witness:
    return _KINDS[name](**tensors(arrays))


def tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def cross_fit(fit: Callable[[Tensor], Witness], rows: Tensor, split: Split) -> tuple[Witness, Floats]:
    """A witness fitted on all rows, and each held-out row's oddness to one that did not see its fold.

    A row of NaN takes no part, and its oddness is NaN.
    """
    known = ~rows.isnan().all(1).numpy()
    oddness = np.full(len(rows), np.nan)
    for fold in np.unique(split.folds):
        judged, others = known & split.held & (split.folds == fold), known & (split.folds != fold)
        if judged.any():
            oddness[judged] = fit(rows[others])(rows[judged]).numpy()
    return fit(rows[known]), oddness[split.held]


def can_cross_fit(known: NDArray[np.bool_], split: Split, fewest: int) -> bool:
    """Whether enough of these rows are held out, and every fold leaves enough to fit on."""
    largest = np.bincount(split.folds[known], minlength=1).max()
    return bool(min((known & split.held).sum(), known.sum() - largest) >= fewest)
