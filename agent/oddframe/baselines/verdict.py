"""What to tell someone about a single frame, which may well be a normal one."""

from typing import NamedTuple

from oddframe.detectors.camera.causes import FAULTY, words
from oddframe.detectors.channels import UNFAMILIAR, Reading, read
from oddframe.pace import span
from oddframe.records import Score
from oddframe.rules.episodes import odd_above
from oddframe.rules.limits import DEFAULT_DRIFT, Limits
from oddframe.rules.reasons import diagnose


class Verdict(NamedTuple):
    odd: bool
    reason: str
    evidence: str


def verdict(score: Score, limits: Limits) -> Verdict:
    reading, limit = read(score, limits.reference.size), odd_above(limits.reference)
    if "fine" in reading:
        return Verdict(False, "looks normal", "It is like frames that were marked fine.")
    if reading["fault"] >= FAULTY:
        return Verdict(True, *words(reading))
    if reading["frozen"] > 0:
        return Verdict(True, "frozen", f"The picture has not changed for {span(reading['frozen'])}.")
    calm = score.surprise <= limit
    # A camera's memory knows more looks than the baseline that its signals are measured against.
    if not (calm and ("fault" in reading or _within_limits(reading, limits))):
        reason, evidence = diagnose([reading], score, limits)
        if not calm or reason != UNFAMILIAR:
            return Verdict(True, reason, evidence)
    return Verdict(
        False, "looks normal", f"Surprise is {score.surprise:.1f}, and normal frames reach {limit:.1f}."
    )


def _within_limits(reading: Reading, limits: Limits) -> bool:
    """Every stored frame gets a verdict. This spares most of them the diagnosis, which would find nothing."""
    ratios = limits.excess(reading, DEFAULT_DRIFT, limits.reference.independent)
    return not limits.is_flat(reading) and not any(ratio >= 1 for ratio in ratios.values())
