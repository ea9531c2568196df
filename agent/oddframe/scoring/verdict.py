"""What to tell someone about a single frame, which may well be a normal one."""

from typing import NamedTuple

from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.norms import Norms
from oddframe.rules.reasons import UNFAMILIAR, explain


class Verdict(NamedTuple):
    odd: bool
    reason: str
    evidence: str


def verdict(score: Score, norms: Norms) -> Verdict:
    reason, evidence = explain([score], norms)
    limit = odd_above(norms)
    if reason == UNFAMILIAR and score.surprise <= limit:
        calm = f"Surprise is {score.surprise:.1f}, and normal frames reach {limit:.1f}."
        return Verdict(False, "looks normal", calm)
    return Verdict(True, reason, evidence)
