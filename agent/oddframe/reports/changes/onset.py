"""Where an alert's change began and ended. A rule fires some frames after the one, and resolves after the other."""

from collections.abc import Sequence
from typing import NamedTuple

from oddframe.pace import FEWEST_FRAMES
from oddframe.reports.changes.case import Scored
from oddframe.reports.changes.likeness import Looks
from oddframe.reports.changes.measures import measure
from oddframe.reports.changes.shifts import shifts

SURELY_EARLIER, LIKELY_CHANGED = 200, 48
"""Frames back from the one that fired, for a first guess at what the change is."""
_CLEAN_BREAK = 0.9
"""The gain in the share of frames past a limit that needs no more than a few frames to be believed."""


class Extent(NamedTuple):
    first: int
    last: int
    sudden: bool
    """Whether the frames from `first` on really differ from those before."""


def extent(frames: Sequence[Scored], fired: int, measures: Sequence[str], independent: bool) -> Extent:
    """`fired` is the place of the frame that did, which is not the first."""
    cut, end = max(fired - SURELY_EARLIER, fired // 2, 1), len(frames)
    looks, before = Looks([frame.score for frame in frames]), slice(0, cut)
    values = measure(frames, looks, before, slice(cut, end), independent=independent)
    guess = slice(max(fired + 1 - LIKELY_CHANGED, cut), fired + SURELY_EARLIER)
    first, last = shifts(values, before, guess, measures)[0].extent(fired)
    first = max(first, 1)
    lead = shifts(values, slice(0, first), slice(first, last + 1), measures)[0]
    clean = lead.matters and lead.gain >= _CLEAN_BREAK and last + 1 - first >= FEWEST_FRAMES
    return Extent(first, last, lead.moved or clean)
