"""The threshold for a wanted rate of false positives or false negatives, and the rule that applies it."""

import glob
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from oddframe.errors import InputError
from oddframe.reports.evaluation.statistics import Floats, ScoredSet


@dataclass(frozen=True)
class Threshold:
    score: str
    above: float
    false_positives: int
    normal: int
    false_negatives: int
    odd: int
    source: str | None = None
    """The only one that its rule is for."""

    @property
    def rule(self) -> str:
        only = (
            f"sources = [{json.dumps(glob.escape(self.source), ensure_ascii=False)}]\n" if self.source else ""
        )
        return (
            f"# Flags {self.false_positives} of {self.normal} normal images "
            f"({self.false_positives / self.normal:.2%}), "
            f"and misses {self.false_negatives} of {self.odd} odd ones ({self.false_negatives / self.odd:.2%}).\n"
            "# One frame is enough to fire it. On a stream, ask for several: frames = 5.\n"
            "[[rules]]\n"
            f'name = "odd-{self.score}"\n'
            'kind = "threshold"\n'
            f'{only}score = "{self.score}"\n'
            f"above = {self.above!r}"
        )


def choose_threshold(
    normal: ScoredSet, odd_sets: Sequence[ScoredSet], score: str, among: Literal["normal", "odd"], rate: float
) -> Threshold:
    """The threshold that is expected to misjudge at most `rate` of new images like those of `among`."""
    usual, odd = normal.scores[score], np.concatenate([images.scores[score] for images in odd_sets])
    sign, values = (1, usual) if among == "normal" else (-1, odd)
    # A new image passes the k-th most extreme of n with probability k / (n + 1).
    k = min(int(rate * (len(values) + 1) + 1e-9), len(values))
    if k < 1:
        raise InputError(
            f"{len(values)} {among} images cannot show a rate of {rate:g}; "
            f"give at least {math.ceil(1 / rate) - 1}, or ask for a higher rate"
        )
    above = sign * _just_over(float(np.sort(sign * values)[-k]), sign * np.concatenate([usual, odd]))
    return Threshold(
        score, above, int(np.sum(usual > above)), len(usual), int(np.sum(odd <= above)), len(odd)
    )


def _just_over(edge: float, values: Floats) -> float:
    """A short decimal between `edge` and the next of `values`, so that no image sits on the threshold."""
    following = float(values.min(where=values > edge, initial=edge + 0.01))
    middle = (edge + following) / 2
    return next(
        (short for digits in range(2, 17) if edge < (short := round(middle, digits)) < following), edge
    )
