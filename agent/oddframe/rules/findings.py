"""What passes between the engine and a source's checks, one for each rule."""

from dataclasses import dataclass
from enum import IntEnum

from oddframe.config.rules import Ignorable
from oddframe.detectors.channels import Reading
from oddframe.pace import Pace
from oddframe.records import Observation
from oddframe.rules.limits import Limits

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

    @property
    def monitored(self) -> bool:
        """Whether a camera's monitor has the say on it, and not a baseline of independent frames."""
        return not self.limits.reference.independent if self.limits else bool(self.reading)
