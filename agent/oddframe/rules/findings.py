"""What passes between the engine and a source's checks, one for each rule."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from oddframe.config.rules import Ignorable
from oddframe.detectors.channels import Reading
from oddframe.detectors.population import shape_of
from oddframe.pace import Pace
from oddframe.records import Observation, Score
from oddframe.rules.limits import Bound, Limits

SAME_ONSET = 50
"""Symptoms that begin within this many frames of each other are one fault."""


class Rank(IntEnum):
    """How much a finding tells. An incident is named for its highest."""

    CHANCE = -1
    """From a rule that normal frames meet too, so it may be no fault at all."""
    SPORADIC = 0
    SCORE = 1
    SUSTAINED = 2
    FROZEN = 3
    FLAT = 4
    DELIVERY = 5
    """Silence and rejects. They are not about the picture, and never share an incident."""


@dataclass(slots=True)
class Finding:
    """One rule's view of one fault, for as long as the rule sees it."""

    reason: str
    evidence: str
    rank: Rank
    onset: int
    """When the fault seems to have begun. This and the next two count the source's frames that have channels."""
    fired: int
    last_seen: int
    bound: Bound | None = None
    """Which of the frames since the onset are odd. None where all are."""
    segment: tuple[str, str] | None = None
    """The field and value that the fault is confined to."""


class Recalled(NamedTuple):
    """One of a source's latest frames, read again to explain a finding."""

    frame: Observation
    number: int
    """As `Seen.index` was."""
    reading: Reading
    """With its shape."""


@dataclass(slots=True)
class Seen:
    """A frame, read once for all checks."""

    frame: Observation
    time: float
    pace: Pace
    index: int
    reading: Reading
    limits: Limits | None
    """None for a frame that has no score to judge."""
    ignore: tuple[Ignorable, ...]
    """What all of the source's `drift` rules allow to change."""
    recall: Callable[[], list[Recalled]]
    """The source's latest frames, up to this one. It may ask the database, so it is for rare moments."""

    @property
    def monitored(self) -> bool:
        """Whether a camera's monitor has the say on it, and not a baseline of independent frames."""
        return not self.limits.reference.independent if self.limits else bool(self.reading)


def with_shape(reading: Reading, score: Score, limits: Limits, *, repeat: bool = False) -> Reading:
    """Each field of `population.Shape` is added as a channel of 1 or 0, where the baseline knows its frames' shapes."""
    if not (normal := limits.reference.population):
        return reading
    return Reading(reading, **shape_of(score.width, score.height, repeat, normal.sides)._asdict())
