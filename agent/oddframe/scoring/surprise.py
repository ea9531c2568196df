"""One calibrated score from all that the witnesses say of a frame.

Each witness's oddness becomes a level (−log₁₀ of a tail probability), the levels are added as in Fisher's method,
and the sum is calibrated in its turn, so the witnesses need not be independent.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.scoring.tail import Floats, Prior, Tail

Oddness = Mapping[str, Floats]
"""By witness, a value for each frame. It is NaN under "detail" for a frame without that view."""

_WEIGHTS = {"scene": 1.0, "detail": 1.0, "upright": 0.5, "meaning": 1.5}
_PRIORS = {"scene": Prior(0.4), "detail": Prior(0.4), "upright": Prior(2.3), "meaning": Prior(0.05)}
# A clip shows only part of what its camera will see, so its own quantiles would make later frames look rare.
_VIDEO_PRIORS = _PRIORS | {"scene": Prior(0.4, 1.0), "detail": Prior(0.4, 1.0), "meaning": Prior(0.05, 0.3)}
_SUM_SLOPE, _SUM_HEAD = 1.15, 0.6
"""Of a sum of independent levels: the slope for its heaviest term, and the head for the others' weight."""


class Surprise:
    def __init__(self, tails: Mapping[str, Tail], weights: Mapping[str, float]) -> None:
        """A tail for each witness, and for the sums "without_detail" and, if it can occur, "with_detail"."""
        self._tails, self._weights = dict(tails), weights

    @classmethod
    def fit(cls, oddness: Oddness, *, video: bool) -> Surprise:
        """Of frames that no witness has seen. NaN is passed over."""
        priors = _VIDEO_PRIORS if video else _PRIORS
        tails = {name: Tail.fit(values[~np.isnan(values)], priors[name]) for name, values in oddness.items()}
        weights = {name: _WEIGHTS[name] for name in oddness}
        for name, total in cls(tails, weights)._sums(oddness).items():
            terms = sorted(
                weight for term, weight in weights.items() if (term, name) != ("detail", "without_detail")
            )
            prior = Prior(_SUM_SLOPE * terms[-1], _SUM_HEAD * sum(terms[:-1]) if video else None)
            tails[name] = Tail.fit(total[~np.isnan(total)], prior)
        return cls(tails, weights)

    def __call__(self, oddness: Oddness) -> Floats:
        levels = {name: self._tails[name](total) for name, total in self._sums(oddness).items()}
        if "detail" not in self._weights:
            return levels["without_detail"]
        return np.where(np.isnan(oddness["detail"]), levels["without_detail"], levels["with_detail"])

    def _sums(self, oddness: Oddness) -> dict[str, Floats]:
        terms = {name: weight * self._tails[name](oddness[name]) for name, weight in self._weights.items()}
        detail = terms.pop("detail", None)
        rest = np.sum([terms[name] for name in sorted(terms)], axis=0)
        return {"without_detail": rest} | ({} if detail is None else {"with_detail": rest + detail})

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {f"{name}.weight": np.array(weight) for name, weight in self._weights.items()}
        for name, tail in self._tails.items():
            arrays |= {f"{name}.{field}": array for field, array in tail._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Surprise:
        names = {key.split(".")[0] for key in arrays}
        tails = {name: Tail(*(arrays[f"{name}.{field}"] for field in Tail._fields)) for name in names}
        return cls(
            tails, {name: arrays[f"{name}.weight"].item() for name in names if f"{name}.weight" in arrays}
        )
