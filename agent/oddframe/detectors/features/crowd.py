"""A baseline's pictures as the test of content needs them: it gives each later picture its code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from oddframe.detectors.features.whitening import STEPS_A_SIGMA, Whitening
from oddframe.detectors.population import SESSION_FRAMES, Content, clumping, encode, likeness, quantised

_NEAREST = 5
_FEWEST_SESSIONS = 8
"""In a small baseline, a session is taken to be no more than one part in so many."""
_LEAST_SKEW = 0.3
"""The whitening hides the skew of the pictures that it has seen. Held-out ones have about this much."""
_SKEW_FROM, _WORST_SKEW = 288, 1.4
"""Fewer frames do not show the skew, which is then taken to be the worst."""


class Crowd(NamedTuple):
    middle: Tensor
    matrix: Tensor
    scale: Tensor
    places: Tensor
    """Each picture's direction before whitening, in which nearness means more."""
    nearness: Tensor
    """Of each to its nearest others."""
    members: Tensor
    """Each one's direction after whitening, as long as if the whitening had not seen it."""
    level: Tensor
    """The mean likeness of two."""

    @classmethod
    def fit(cls, features: Tensor, turned: Sequence[Tensor]) -> tuple[Crowd, Content]:
        """`features` are in time order. Later pictures share no session with them, so their own pairs must not."""
        whitening, leverage = Whitening.fit(features)
        count, session = len(features), min(SESSION_FRAMES, len(features) // _FEWEST_SESSIONS)
        lags = (torch.arange(count)[:, None] - torch.arange(count)).abs()
        apart, scale = lags > session, features.std(0) + 0.1 * features.std(0).mean() + 1e-9
        places = functional.normalize((features - whitening.middle) / scale).half()
        nearness = _nearness((places.float() @ places.float().T).where(apart, -1))
        rows = torch.from_numpy(quantised(whitening.steps(features).numpy()))
        members = (functional.normalize(rows) / (1 - leverage[:, None]).sqrt()).float().half()
        weights = _weights(nearness, nearness).numpy()
        pairs = torch.from_numpy(likeness((members.float() @ members.float().T).numpy(), weights, weights))
        # In a sorted folder, neighbours are alike with no session. The pairs just beyond one stand in for them.
        pairs = pairs.where(apart, pairs[apart & (lags <= 2 * session)].mean())
        excess = (pairs - pairs.mean(0) - pairs.mean(1, keepdim=True) + pairs.mean()).double() * apart
        spread, paired = excess[apart].square().mean().sqrt() + 1e-9, apart.double()
        triangles = (excess @ excess * excess).sum() / (paired @ paired * paired).sum() / spread**3
        unseen = rows / (1 - leverage[:, None])
        directions = torch.stack([whitening.steps(each).mean(0) for each in turned])
        directions *= STEPS_A_SIGMA / (directions.std(1, keepdim=True) + 1e-9)
        content = Content(
            frames=count,
            square=float((unseen * rows).sum(1).mean()) + 1e-9,
            spread=float((unseen @ unseen.T)[apart].square().mean().sqrt()) + 1e-9,
            excess_spread=float(spread),
            pair_skew=max(float((excess[apart] / spread).pow(3).mean()), 0),
            crowd_skew=max(8**0.5 * float(triangles), _LEAST_SKEW) if count >= _SKEW_FROM else _WORST_SKEW,
            clumping=clumping(excess.float().numpy()),
            turned=tuple(code.hex() for code in encode(directions.numpy())),
        )
        return cls(*whitening, scale, places, nearness, members, pairs.mean()), content

    def codes(self, features: Tensor) -> list[bytes]:
        places = functional.normalize((features - self.middle) / self.scale).float()
        weights = _weights(_nearness(places @ self.places.float().T), self.nearness).numpy()
        rows = quantised(Whitening(self.middle, self.matrix).steps(features).numpy())
        cosines = functional.normalize(torch.from_numpy(rows)) @ self.members.float().T
        alike = likeness(cosines.numpy(), weights, _weights(self.nearness, self.nearness).numpy())
        return encode(rows, weights, alike.mean(1) - float(self.level) / 2)


def _nearness(cosines: Tensor) -> Tensor:
    return cosines.topk(_NEAREST).values.mean(1)


def _weights(nearness: Tensor, normal: Tensor) -> Tensor:
    """The root of the share of normal pictures that lie nearer to the others: a new class lies far out."""
    further = torch.searchsorted(normal.sort().values, nearness)
    return (1 - further / (len(normal) + 1)).sqrt()
