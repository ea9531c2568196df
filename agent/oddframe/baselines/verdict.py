"""What to tell someone about a single frame, which may well be a normal one."""

from typing import NamedTuple

from oddframe.detectors.channels import UNFAMILIAR, read
from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import Limits
from oddframe.rules.reasons import diagnose


class Verdict(NamedTuple):
    odd: bool
    reason: str
    evidence: str


def verdict(score: Score, limits: Limits) -> Verdict:
    reason, evidence = diagnose([read(score, limits.reference.size)], score, limits)
    limit = odd_above(limits.reference)
    if reason == UNFAMILIAR and score.surprise <= limit:
        calm = f"Surprise is {score.surprise:.1f}, and normal frames reach {limit:.1f}."
        return Verdict(False, "looks normal", calm)
    return Verdict(True, reason, evidence)
