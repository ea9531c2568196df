"""How well each score tells odd images from normal ones. For every score, higher is odder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddframe.records import Payload, Score

Floats = NDArray[np.float64]

RECALL = 0.95
_Z = 1.96


@dataclass(frozen=True)
class ScoredSet:
    """Images in the order they were given, and each of their scores by name."""

    name: str
    images: Sequence[tuple[str, Payload | Path]]
    scores: Mapping[str, Floats]


@dataclass(frozen=True)
class Separation:
    auroc: float
    auroc_low: float
    auroc_high: float
    """With `auroc_low`, a 95% confidence interval."""
    fpr_at_95: float
    """The share of normal images flagged by a threshold that catches 95% of the odd ones."""


def tabulate(scores: Sequence[Score], normal_nll: float) -> dict[str, Floats]:
    """The paper's scores and ours. `normal_nll` is the baseline's mean, from which T is measured."""
    nll = np.array([score.scene.nll for score in scores])
    lengths = {name: np.array([s.scene.lengths[name] for s in scores]) for name in scores[0].scene.lengths}
    complexity = np.min(list(lengths.values()), axis=0)
    details = [score.detail.s for score in scores if score.detail]
    return {
        "surprise": np.array([score.surprise for score in scores]),
        "s": nll - complexity,
        **{f"s_{name}": nll - length for name, length in lengths.items()},
        **({"detail_s": np.array(details)} if len(details) == len(scores) else {}),
        "nll": nll,
        "t": np.abs(nll - normal_nll),
        "complexity": complexity,
        **{f"l_{name}": length for name, length in lengths.items()},
    }


def compare(normal: ScoredSet, odd: ScoredSet) -> dict[str, Separation]:
    return {
        name: separation(values, odd.scores[name])
        for name, values in normal.scores.items()
        if name in odd.scores
    }


def separation(normal: Floats, odd: Floats) -> Separation:
    """The interval is Wilson's, at the sample size that DeLong's variance implies.

    DeLong's own interval shrinks to nothing as a few images come to be perfectly apart, so the sample size is
    capped at what sets of these sizes can show.
    """
    odd_wins, normal_wins = share_below(normal, odd), share_below(odd, normal)
    auroc = float(odd_wins.mean())

    n, m = _independent(share_below(normal, normal)), _independent(share_below(odd, odd))
    variance = float(normal_wins.var() / n + odd_wins.var() / m)
    size = min(auroc * (1 - auroc) / variance, 3 * n * m / (n + m)) if variance > 1e-20 else min(n, m)
    slack = _Z**2 / size
    centre = (auroc + slack / 2) / (1 + slack)
    reach = sqrt(slack * auroc * (1 - auroc) + slack**2 / 4) / (1 + slack)

    caught = np.sort(odd)[int(len(odd) * (1 - RECALL))]
    low, high = max(0.0, min(centre - reach, auroc)), min(1.0, max(centre + reach, auroc))
    return Separation(auroc, low, high, float(np.mean(normal >= caught)))


def share_below(sample: Floats, values: Floats, ties: float = 0.5) -> Floats:
    """The share of the sample under each value. A tie counts for `ties`."""
    under, up_to = (np.searchsorted(np.sort(sample), values, side) for side in ("left", "right"))
    return np.asarray((under + ties * (up_to - under)) / len(sample))


def _independent(ranks: Floats) -> float:
    """How many independent images a series is worth: a video's neighbouring frames score alike."""
    centred = ranks - ranks.mean()
    power = float(centred @ centred)
    likeness = max(0.0, float(centred[1:] @ centred[:-1]) / power) if power else 0.0
    return max(1.0, len(ranks) * (1 - likeness) / (1 + likeness))
