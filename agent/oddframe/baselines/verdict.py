"""What to tell someone about a single frame, which may well be a normal one."""

from typing import NamedTuple

from oddframe.detectors.camera.causes import FAULTY, words
from oddframe.detectors.channels import UNFAMILIAR, read
from oddframe.pace import span
from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import Limits
from oddframe.rules.reasons import diagnose


class Verdict(NamedTuple):
    odd: bool
    reason: str
    evidence: str


def verdict(score: Score, limits: Limits) -> Verdict:
    reading, limit = read(score, limits.reference.size), odd_above(limits.reference)
    if reading["fault"] >= FAULTY:
        return Verdict(True, *words(reading))
    if reading["frozen"] > 0:
        return Verdict(True, "frozen", f"The picture has not changed for {span(reading['frozen'])}.")
    reason, evidence = diagnose([reading], score, limits)
    # A camera's memory knows more looks than the baseline that its signals are measured against.
    if (reason == UNFAMILIAR or "fault" in reading) and score.surprise <= limit:
        calm = f"Surprise is {score.surprise:.1f}, and normal frames reach {limit:.1f}."
        return Verdict(False, "looks normal", calm)
    return Verdict(True, reason, evidence)
