"""How far each measure has moved from one window to the next."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddframe.reports.changes.measures import MEASURES, Floats, floor

_LEAST_EVIDENCE = 24.0
"""Twice a log likelihood ratio: about 5 σ, since the best of many limits on many measures is taken."""
_AS_GOOD = 6.0
"""Of the limits within so much evidence of the best, that in the widest gap is taken: it lets fewest strays past."""
_LEAST_GAIN = 0.02
"""In the share of frames past the limit."""
_SYMPTOMS, _EXPLAINING = ("content", "surprise", "s", "detail_s"), 0.7
"""These follow almost any change. They are left out where a plainer measure has gained this part of their gain."""
_SHARE_BOUNDS = 0.002, 0.98
"""Shares as small or as large as 0 and 1 would let one stray frame settle where a change began."""


class Shift(NamedTuple):
    """The limit that tells the two windows apart best, which finds a change in a few frames as well as in all."""

    name: str
    values: Floats
    sign: int
    limit: float
    shares: tuple[float, float]
    """Of frames past it, before and after."""
    evidence: float
    matters: bool
    """Whether the frames past the limit are far enough from the usual ones."""

    @property
    def moved(self) -> bool:
        return self.matters and self.evidence > _LEAST_EVIDENCE and self.gain >= _LEAST_GAIN

    @property
    def gain(self) -> float:
        return self.shares[1] - self.shares[0]

    @property
    def past(self) -> NDArray[np.bool_]:
        return (self.values - self.limit) * self.sign > 0

    def words(self, subject: str) -> str:
        measure, (before, after) = MEASURES[self.name], self.shares
        claim = measure.claim.format(past=measure.past[self.sign > 0], limit=measure.label(self.limit))
        return f"{share(after)} of {subject} {claim}, against {share(before)} before."

    def extent(self, fired: int) -> tuple[int, int]:
        """The likeliest first and last place of the change that the frame at `fired` is part of."""
        usual, risen = np.clip(self.shares, *_SHARE_BOUNDS)
        steps = np.where(self.past, np.log(risen / usual), np.log((1 - risen) / (1 - usual)))
        steps[np.isnan(self.values)] = 0
        return fired - int(steps[fired::-1].cumsum().argmax()), fired + int(steps[fired:].cumsum().argmax())


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def shifts(
    values: Mapping[str, Floats], before: slice, after: slice, fired: Sequence[str] = ()
) -> list[Shift]:
    """The one that fired or else the strongest, and then the others that have moved."""
    copies = values.get("copies")
    found: list[Shift] = []
    for name, own in values.items():
        # A picture that keeps coming is one piece of evidence about brightness, not many.
        counted = own if copies is None or name == "copies" else np.where(copies > 0, np.nan, own)
        shift = _shift(name, own, counted[before], counted[after])
        if shift is None and name in fired:
            shift = _shift(name, own, own[before], own[after])
        if shift:
            found.append(shift)
    found.sort(key=lambda shift: -shift.evidence)
    named = [each for each in found if each.moved and each.name not in _SYMPTOMS]

    def explained(shift: Shift) -> bool:
        return shift.name in _SYMPTOMS and any(each.gain >= _EXPLAINING * shift.gain for each in named)

    moved = [each for each in found if each.moved and not explained(each)]
    raised = [each for each in found if each.name in fired]
    raised.sort(key=lambda each: (not each.moved, each.name in _SYMPTOMS))
    lead = (raised or moved or [each for each in found if each.name == "surprise"])[0]
    return [lead] + [each for each in moved if each is not lead]


def _shift(name: str, values: Floats, before: Floats, after: Floats) -> Shift | None:
    before, after = (np.sort(each[np.isfinite(each)]) for each in (before, after))
    if not (len(before) and len(after)):
        return None
    levels = np.unique([*before, *after])
    under, over = (levels[:-1], levels[1:]) if len(levels) > 1 else (levels, levels)
    was, now = (1 - np.searchsorted(each, under, "right") / len(each) for each in (before, after))
    pooled = (was * len(before) + now * len(after)) / (len(before) + len(after))
    evidence = 2 * (len(before) * _divergence(was, pooled) + len(after) * _divergence(now, pooled))
    rises, usual = (now >= was) | (not MEASURES[name].falls), np.median(before)
    evidence *= np.where(rises, now > was, 1)
    # Only a limit that leaves a change worth telling beyond it, unless there is none.
    telling = evidence * (np.where(rises, over - usual, usual - under) >= floor(name))
    choice = telling if telling.any() else evidence
    near = choice >= max(choice.max() - _AS_GOOD, 0.9 * choice.max())
    best = 0 if name == "copies" else int(np.where(near, over - under, -1).argmax())
    shares = (was[best], now[best]) if rises[best] else (1 - was[best], 1 - now[best])
    limit = float(under[best] + over[best]) / 2
    return Shift(
        name, values, 1 if rises[best] else -1, limit, shares, float(evidence[best]), bool(telling[best])
    )


def _divergence(share: NDArray[Any], pooled: NDArray[Any]) -> Floats:
    """Kullback and Leibler's, of one coin from another."""
    tiny = 1e-12
    sides = ((share, pooled), (1 - share, 1 - pooled))
    return np.asarray(sum(own * np.log((own + tiny) / (both + tiny)) for own, both in sides))
