"""Two windows of frames that are to be compared, wherever they come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oddframe.records import Score
from oddframe.rules.limits import Limits

MOST_FRAMES = 10_000
"""Of a window. A longer one is sampled."""
SAMPLED = "The frames {} are a sample from all over their window."


class Scored(NamedTuple):
    """A scored frame."""

    key: int
    """Its id in the database, or its place among the files."""
    name: str
    score: Score
    time: float | None = None
    meta: Mapping[str, object] | None = None
    learnt: bool = False
    """Its baseline was learnt from it."""


class Window(NamedTuple):
    frames: Sequence[Scored]
    """In order. The figures are of these."""
    pictured: Sequence[Scored]
    """Those that can be shown. Pictures are few, so they may come from a longer stretch than `frames`."""
    origin: str = ""
    """The folder, for frames that have no times."""


@dataclass(frozen=True)
class Case:
    title: str
    before: Window
    after: Window
    limits: Limits
    """Of the baseline that scored the last frame."""
    picture: Callable[[Scored], bytes | None]
    """None for one that has gone in the meantime."""
    heat: Callable[[Scored], bytes | None]
    evidence: str = ""
    """The alert's, if there is one. So are the next two."""
    fired: Sequence[str] = ()
    """The measures of which one raised it."""
    fired_at: int | None = None
    """The place in `after` of the frame that did."""
    subject: str = "frames"
    """What `after` holds, where that is only a part of the traffic."""
    notes: Sequence[str] = ()
    """What a reader must know to trust the figures."""
