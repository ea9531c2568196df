"""What passes between a source's watch and its detectors, one for each rule."""

from dataclasses import dataclass
from enum import IntEnum

from oddframe.detectors.channels import Reading
from oddframe.records import Score
from oddframe.rules.limits import Limits

SAME_ONSET = 50
"""Symptoms that begin within this many frames of each other are one fault."""


class Rank(IntEnum):
    """How much a finding tells. An incident is named for its highest."""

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
    """When the fault seems to have begun. This and the next two count the source's scored frames."""
    fired: int
    last_seen: int


@dataclass(frozen=True, slots=True)
class Seen:
    """A scored frame, read once for all detectors."""

    time: float
    index: int
    score: Score
    reading: Reading
    limits: Limits
