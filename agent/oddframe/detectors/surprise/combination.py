"""One calibrated score from all that the witnesses say of a frame.

Each witness's oddness becomes a level (−log₁₀ of a tail probability), the levels are added as in Fisher's method,
and the sum is calibrated in its turn, so the witnesses need not be independent.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.surprise.tail import Floats, Prior, Tail

Oddness = Mapping[str, Floats]
"""By witness, a value for each frame. It is NaN under "detail" for a frame without that view."""

_PRIORS = {"scene": Prior(0.4), "detail": Prior(0.4), "upright": Prior(2.3), "meaning": Prior(0.05)}
# A clip shows only part of what its camera will see, so its own quantiles would make later frames look rare.
_VIDEO_PRIORS = {"scene": Prior(0.4, 1.0), "detail": Prior(0.4, 1.0), "meaning": Prior(0.08, 0.3)}
# Those of a sum of independent levels: the head is for each term after the first.
_SUM_SLOPE, _SUM_HEAD = 1.15, 0.6
_IRREGULAR = 0.4
"""The share of normal images taken for turned ones at which their layout is worth nothing beside "meaning"."""


class Surprise:
    def __init__(self, tails: Mapping[str, Tail]) -> None:
        """A tail for each witness, and for the sums "without_detail" and, if it can occur, "with_detail"."""
        self._tails = tails

    @classmethod
    def fit(cls, oddness: Oddness, *, video: bool) -> Surprise:
        """Of frames that no witness has seen. NaN is passed over."""
        priors = _VIDEO_PRIORS if video else _PRIORS
        tails = {}
        for name, values in oddness.items():
            tail = Tail.fit(values, priors[name])
            tails[name] = tail._replace(levels=_say(name, tail.levels, oddness))
        for name, terms in cls(tails)._terms(oddness).items():
            prior = Prior(_SUM_SLOPE, _SUM_HEAD * (len(terms) - 1) if video else None)
            tails[name] = Tail.fit(terms.sum(0), prior)
        return cls(tails)

    def __call__(self, oddness: Oddness) -> Floats:
        levels = {name: self._tails[name](terms.sum(0)) for name, terms in self._terms(oddness).items()}
        if "detail" not in oddness:
            return levels["without_detail"]
        return np.where(np.isnan(oddness["detail"]), levels["without_detail"], levels["with_detail"])

    def _terms(self, oddness: Oddness) -> dict[str, Floats]:
        levels = {name: self._tails[name](values) for name, values in oddness.items()}
        rest = np.array([level for name, level in levels.items() if name != "detail"])
        if "detail" not in levels:
            return {"without_detail": rest}
        return {"without_detail": rest, "with_detail": np.vstack([rest, levels["detail"]])}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"{name}.{field}": array
            for name, tail in self._tails.items()
            for field, array in tail._asdict().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Surprise:
        names = {key.split(".")[0] for key in arrays}
        return cls({name: Tail(*(arrays[f"{name}.{field}"] for field in Tail._fields)) for name in names})


def _say(witness: str, levels: Floats, oddness: Oddness) -> Floats:
    """What a witness's levels count for in the sum, up to the oddest held-out frame. Beyond it all count in full."""
    if "meaning" not in oddness:
        # Layout helps among images that are nearly normal, and is too often wrong to be trusted further.
        return 0.75 * np.tanh(levels / 1.5) if witness == "upright" else levels
    # Images that share one layout are told from others by it, and pretrained features then raise false alarms.
    if witness == "upright":
        return 3 * _regularity(oddness) * np.tanh(levels / 1.5)
    if witness == "meaning":
        return levels - 3 * _regularity(oddness) * np.tanh(levels / 3)
    # Beside pretrained features, mildly odd pixel statistics are mostly noise.
    return 1.3 * (levels - 0.8 * np.tanh(levels))


def _regularity(oddness: Oddness) -> float:
    """How far the normal images share a layout: 1 if none is taken for a turned one, and about 0 for photographs."""
    if "upright" not in oddness:
        return 0.0
    return max(0.0, 1 - float(np.mean(oddness["upright"] > 0)) / _IRREGULAR)
