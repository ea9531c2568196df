"""One calibrated score from all that the detectors say of a frame.

Each detector's oddness becomes a level (−log₁₀ of a tail probability), the levels are added as in Fisher's method,
and the sum is calibrated in its turn, so the detectors need not be independent.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.surprise.tail import Floats, Prior, Tail

Oddness = Mapping[str, Floats]
"""By detector, a value for each frame."""

# The prior of a sum of independent levels: the head is for each term after the first.
_SUM_SLOPE, _SUM_HEAD = 1.15, 0.6
_IRREGULAR = 0.4
"""The share of normal images taken for turned ones at which layout is worth nothing beside pretrained features."""
_FOLLOWING = 0.1
"""The weight of the other detectors on parts."""
_BARE_SUM = "without_detail"
"""The file format's name for the sum that has no optional term."""


class Term(NamedTuple):
    """How a detector's oddness counts in surprise."""

    evidence: Literal["pixels", "layout", "features", "place", "patches"]
    """What it goes by, which sets its weight. Oddness by "layout" is a log odds."""
    slope: float
    """Of its `Prior`."""
    sequential: tuple[float, float] | None = None
    """The `Prior` for a clip, which shows only part of what its camera will see."""
    optional: bool = False
    """Whether it gives NaN for some frames. Those are calibrated without it."""


class Surprise:
    def __init__(self, tails: Mapping[str, Tail]) -> None:
        """A tail for each detector, and one for each sum that can occur."""
        self._tails = tails

    @classmethod
    def fit(cls, oddness: Oddness, terms: Mapping[str, Term], *, sequential: bool) -> Surprise:
        """Of frames that no detector has seen. NaN is passed over."""
        evidence, tails = {terms[name].evidence: values for name, values in oddness.items()}, {}
        for name, values in oddness.items():
            term = terms[name]
            prior = Prior(*term.sequential) if sequential and term.sequential else Prior(term.slope)
            tail = Tail.fit(values, prior)
            tails[name] = tail._replace(levels=_weighted(tail.levels, term, evidence))
        for name, levels in cls(tails)._sums(oddness, [name for name in oddness if terms[name].optional]):
            prior = Prior(_SUM_SLOPE, _SUM_HEAD * (len(levels) - 1) if sequential else None)
            tails[name] = Tail.fit(np.sum(levels, 0), prior)
        return cls(tails)

    def __call__(self, oddness: Oddness) -> Floats:
        """Each frame by the fullest sum that it has all the terms of."""
        surprise: Any = np.nan
        for name, levels in self._sums(oddness, [name for name in oddness if f"with_{name}" in self._tails]):
            total = np.sum(levels, 0)
            surprise = np.where(np.isnan(total), surprise, self._tails[name](total))
        return np.asarray(surprise)

    def _sums(self, oddness: Oddness, optional: list[str]) -> Iterator[tuple[str, list[Floats]]]:
        levels = {name: self._tails[name](values) for name, values in oddness.items()}
        always = [name for name in levels if name not in optional]
        for count in range(len(optional) + 1):
            for some in combinations(sorted(optional), count):
                name = "_".join(["with", *some]) if some else _BARE_SUM
                yield name, [levels[each] for each in (*always, *some)]

    def save(self) -> dict[str, NDArray[Any]]:
        return {
            f"{name}.{key}": getattr(tail, key) for name, tail in self._tails.items() for key in Tail._fields
        }

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]]) -> Surprise:
        names = {key.split(".")[0] for key in arrays}
        return cls({name: Tail(*(arrays[f"{name}.{field}"] for field in Tail._fields)) for name in names})


def _weighted(levels: Floats, term: Term, evidence: Mapping[Any, Floats]) -> Floats:
    """What a detector's levels count for in the sum, up to the oddest held-out frame. Beyond it all count in full."""
    # A part is as bad as its worst place, and the best judge of that leads.
    for best in ("patches", "place"):
        if best in evidence and term.evidence != "features":
            return levels if term.evidence == best else _FOLLOWING * levels
    if "features" not in evidence:
        # Layout helps among images that are nearly normal, and is too often wrong to be trusted further.
        return 0.75 * np.tanh(levels / 1.5) if term.evidence == "layout" else levels
    # How far the normal images share a layout: 1 if none is taken for a turned one, about 0 for photographs.
    regularity = max(0.0, 1 - np.mean(evidence["layout"] > 0) / _IRREGULAR) if "layout" in evidence else 0.0
    # Images that share one layout are told from others by it, and pretrained features then raise false alarms.
    if term.evidence == "layout":
        return 3 * regularity * np.tanh(levels / 1.5)
    if term.evidence == "features":
        return levels - 3 * regularity * np.tanh(levels / 3)
    # Beside pretrained features, mildly odd pixel statistics are mostly noise.
    return 1.3 * (levels - 0.8 * np.tanh(levels))
