"""Gathers the findings of a source's rules into incidents: one fault, one alert."""

import hashlib
from dataclasses import dataclass, replace

from oddframe.config.rules import Rule
from oddframe.detectors.channels import UNFAMILIAR
from oddframe.records import Alert, Observation, Suspect
from oddframe.rules.findings import SAME_ONSET, Finding, Rank, Seen
from oddframe.rules.gathering import gathering

WORST_FRAMES = 5
_LOOKS = (0, 32, 128)
"""Frames after its finding fired at which an alert's stored fields are compared, since the first few may be too few."""

Member = tuple[str, int]
"""A rule's name, and when its finding fired."""


def alert_id(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def suspect(source: str, observation: Observation) -> Suspect:
    score = observation.score
    surprise, s = (score.surprise, score.scene.s) if score else (None, None)
    return Suspect(observation.frame_id, source, observation.event_time, surprise, s)


@dataclass(slots=True)
class Incident:
    alert: Alert
    rank: Rank
    onset: int
    members: list[Member]
    spell: tuple[int, int]
    """The first and last frame of the latest unbroken spell in which the fault showed."""
    fields: str = ""
    """The end of its evidence: what the stored fields say."""
    looked: int = -1
    """The frame at which they were last compared."""

    @classmethod
    def open(cls, source: str, rule: Rule, finding: Finding, time: float, frame: int | None) -> "Incident":
        name = alert_id(source, rule.name, time, frame)
        alert = Alert(name, rule.name, rule.kind, source, time, finding.reason, finding.evidence, frame)
        return cls(
            alert, finding.rank, finding.onset, [(rule.name, finding.fired)], (finding.onset, finding.fired)
        )

    def accepts(self, finding: Finding) -> bool:
        """Whether the finding is another view of this fault."""
        if Rank.DELIVERY in (self.rank, finding.rank):
            return False
        # An alert that normal frames keep open must not swallow a fault because neither has a reason.
        telling = self.rank > Rank.CHANCE or finding.reason != UNFAMILIAR
        if (telling and finding.reason == self.alert.reason) or finding.onset <= self.onset + SAME_ONSET:
            return True
        if Rank.CHANCE in (self.rank, finding.rank):
            return finding.rank == Rank.CHANCE
        overlaps = finding.onset <= self.spell[1] + SAME_ONSET
        if finding.rank == Rank.SUSTAINED:
            # High scores with no reason may have been the first sign of a creeping fault.
            vague = self.rank <= Rank.SCORE and self.alert.reason == UNFAMILIAR
            return vague and overlaps and self.spell[0] < finding.onset
        # Odd frames during a fault are its symptoms. A later freeze or blackout is a fault of its own.
        return finding.rank == Rank.SCORE or (finding.rank == Rank.SPORADIC and overlaps)

    def join(self, rule: Rule, finding: Finding) -> None:
        alert = self.alert
        self.members.append((rule.name, finding.fired))
        alert.also = [name for name in dict.fromkeys([*alert.also, rule.name]) if name != alert.rule]
        # Many odd frames give a better reason than the single one that opened the alert.
        corrects = finding.rank == Rank.SPORADIC and finding.reason not in (UNFAMILIAR, alert.reason)
        if finding.rank > self.rank and (finding.rank != Rank.SCORE or self.rank == Rank.CHANCE):
            self.rename(rule, finding, keep_reason=finding.reason == UNFAMILIAR and self.rank > Rank.CHANCE)
        elif corrects and self.rank == Rank.SCORE:
            self.rename(rule, finding)

    def rename(self, rule: Rule, finding: Finding, *, keep_reason: bool = False) -> None:
        alert = self.alert
        alert.also = [name for name in dict.fromkeys([alert.rule, *alert.also]) if name != rule.name]
        self.rank, alert.rule, alert.kind = finding.rank, rule.name, rule.kind
        if not keep_reason or alert.reason == UNFAMILIAR:
            alert.reason, alert.evidence = finding.reason, finding.evidence

    def shows_in(self, frame: Suspect, index: int) -> bool:
        """Notes a frame that shows the fault, and says whether it is among the worst."""
        first, last = self.spell
        self.spell = (first if index - last <= SAME_ONSET else index), index
        frames = self.alert.frames
        if len(frames) == WORST_FRAMES and _oddness(frame) <= _oddness(frames[-1]):
            return False
        self.alert.frames = sorted([*frames, frame], key=_oddness, reverse=True)[:WORST_FRAMES]
        return True

    def compare_fields(self, finding: Finding, seen: Seen) -> bool:
        """Does so if it is time, and says whether the evidence changed."""
        if not any(self.looked < finding.fired + after <= seen.index for after in _LOOKS):
            return False
        before, self.looked = self.fields, seen.index
        self.fields = gathering(finding, seen.recall()) or before
        return self.fields != before

    def snapshot(self) -> Alert:
        alert = self.alert
        # A codec's error may be quoted at the end, with or without a full stop.
        evidence = f"{alert.evidence.removesuffix('.')}. {self.fields}" if self.fields else alert.evidence
        return replace(alert, evidence=evidence, frames=list(alert.frames), also=list(alert.also))


def _oddness(frame: Suspect) -> float:
    return frame.surprise or 0.0
