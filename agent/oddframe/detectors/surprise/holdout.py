"""Which frames the model trains on, and which are kept to judge it by."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

FOLDS = 5
_SHARE = 0.3
_FEWEST, _MOST = 10, 6000

Judge = TypeVar("Judge")


class Split(NamedTuple):
    held: NDArray[np.bool_]
    folds: NDArray[np.intp]
    """A held-out frame is calibrated against the frames of the other folds."""

    def of(self, rows: NDArray[np.intp]) -> Split:
        return Split(self.held[rows], self.folds[rows])


def by_time(count: int) -> Split:
    """The end of each fifth of a clip is held out, since a frame's neighbours are near-copies of it."""
    folds, place = np.divmod((np.arange(count) + 0.5) * FOLDS / count, 1)
    return Split(place >= 1 - min(_SHARE, _MOST / count), folds.astype(np.intp))


def at_random(preferred: NDArray[np.bool_], seed: int) -> Split:
    """For independent images, whose folder may be sorted by kind: blocks would then hold out whole kinds."""
    count = len(preferred)
    order = np.lexsort((np.random.default_rng(seed).random(count), ~preferred))
    ranks = np.argsort(order)
    return Split(ranks < min(_SHARE * count, _MOST), ranks % FOLDS)


def cross_fit(
    fit: Callable[[Tensor], Judge], judge: Callable[[Judge, Tensor], Tensor], rows: Tensor, split: Split
) -> tuple[Judge, NDArray[np.float64]]:
    """A fit to all rows, and each held-out row's oddness to one that did not see its fold. NaN rows stay NaN."""
    known = ~rows.isnan().all(1).numpy()
    oddness = np.full(len(rows), np.nan)
    for fold in np.unique(split.folds):
        judged, others = known & split.held & (split.folds == fold), known & (split.folds != fold)
        if judged.any():
            oddness[judged] = judge(fit(rows[others]), rows[judged]).numpy()
    return fit(rows[known]), oddness[split.held]


def can_cross_fit(known: NDArray[np.bool_], split: Split) -> bool:
    """Whether enough of these rows are held out, and every fold leaves enough to fit on."""
    largest = np.bincount(split.folds[known], minlength=1).max()
    return bool(min((known & split.held).sum(), known.sum() - largest) >= _FEWEST)


def worth(rows: NDArray[np.float64]) -> float:
    """What share of an independent frame each of these, in time order, is worth: (1 − ρ) / (1 + ρ)."""
    variances = rows.var(0)
    varying = variances > 1e-10
    if not varying.any():
        return 0.0
    correlations = 1 - np.square(np.diff(rows, axis=0)).mean(0)[varying] / (2 * variances[varying])
    correlation = float(np.median(correlations).clip(0, 1))
    return (1 - correlation) / (1 + correlation)
