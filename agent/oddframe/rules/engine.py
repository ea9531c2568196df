"""Runs the rules over each source's frames. Frames and a clock go in, and changes to alerts come out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, with_config

from oddframe.config.rules import Rule
from oddframe.detectors.channels import read
from oddframe.detectors.reference import Reference
from oddframe.records import Alert, Observation
from oddframe.rules import counted
from oddframe.rules.drift import DriftDetector, DriftState
from oddframe.rules.findings import Finding, Rank, Seen
from oddframe.rules.incidents import Incident, Member, suspect
from oddframe.rules.limits import Limits
from oddframe.rules.silence import SilenceDetector, SilenceState

_DETECTORS: dict[str, tuple[Any, Any]] = {
    "bayes_factor": (counted.BayesFactorDetector, counted.CountedState),
    "threshold": (counted.ThresholdDetector, counted.CountedState),
    "flat": (counted.FlatDetector, counted.CountedState),
    "frozen": (counted.FrozenDetector, counted.CountedState),
    "rejects": (counted.RejectsDetector, counted.CountedState),
    "drift": (DriftDetector, DriftState),
    "silent": (SilenceDetector, SilenceState),
}
_State = Annotated[counted.CountedState | DriftState | SilenceState, Field(discriminator="kind")]


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(slots=True)
class _Saved:
    scored: int = 0
    last_warming: int = -1
    """The highest id of a frame that was seen while it waited for a baseline."""
    incidents: list[Incident] = field(default_factory=list)
    detectors: dict[str, _State] = field(default_factory=dict)
    """By kind and name, so that a rule that changes its kind starts afresh."""


_SAVED = TypeAdapter(_Saved)


class Engine:
    def __init__(self, rules: Sequence[Rule], reference: Callable[[str], Reference]) -> None:
        """`reference` finds a baseline's reference by its hash. `top_k` rules are left to `rules.windows`."""
        self._rules = [rule for rule in rules if rule.kind in _DETECTORS]
        self._limits = lru_cache(maxsize=4096)(lambda baseline: Limits(reference(baseline)))

    def resume(self, source: str, state: bytes | None) -> "Watch":
        """The source's watch as it was saved, under today's rules."""
        saved = _SAVED.validate_json(state) if state else _Saved()
        return Watch(source, [rule for rule in self._rules if rule.selects(source)], self._limits, saved)


class Watch:
    """One source. Its alerts do not depend on how frames are batched, nor on when it is saved and resumed."""

    def __init__(
        self, source: str, rules: Sequence[Rule], limits: Callable[[str], Limits], saved: _Saved
    ) -> None:
        self._source, self._limits = source, limits
        self._scored, self._last_warming, self._incidents = saved.scored, saved.last_warming, saved.incidents
        self._detectors = {}
        for rule in rules:
            detector, fresh = _DETECTORS[rule.kind]
            key = f"{rule.kind}:{rule.name}"
            self._detectors[key] = detector(rule, saved.detectors.get(key) or fresh())
        everyone = self._detectors.values()
        self._silences = [each for each in everyone if isinstance(each, SilenceDetector)]
        self._rejects = [each for each in everyone if isinstance(each, counted.RejectsDetector)]
        self._pictures = [
            each for each in everyone if isinstance(each, counted.PictureCounter | DriftDetector)
        ]

    def save(self) -> bytes:
        states = {key: detector.save() for key, detector in self._detectors.items()}
        return _SAVED.dump_json(_Saved(self._scored, self._last_warming, self._incidents, states))

    def observe(self, observations: Iterable[Observation]) -> list[Alert]:
        """A snapshot of an alert for each change to it, in order. Frames must come in event-time order."""
        changes: list[Alert] = []
        for observation in observations:
            for silence in self._silences:
                if (since := silence.check_gap(observation)) is not None:
                    changes += self._settle(since, None)
            self._step(observation)
            if self._incidents or any(detector.findings for detector in self._detectors.values()):
                changes += self._settle(observation.event_time, observation)
        return changes

    def tick(self, watermark: float) -> list[Alert]:
        """Every message that arrived up to `watermark` has been observed."""
        changes: list[Alert] = []
        for silence in self._silences:
            if (since := silence.check_arrivals(watermark)) is not None:
                changes += self._settle(since, None)
        # This ends only the alerts whose rules have been removed.
        return changes + self._settle(watermark, None)

    def _step(self, observation: Observation) -> None:
        if observation.status == "warming":
            self._last_warming = max(self._last_warming, observation.frame_id)
        if score := observation.score:
            self._scored += 1
            limits = self._limits(score.baseline)
            reading = read(score, limits.reference.size)
            seen = Seen(observation.event_time, self._scored, score, reading, limits)
            for detector in self._pictures:
                detector.step(seen)
            # A warming frame comes a second time once it is scored, but it is not a second message.
            if observation.frame_id <= self._last_warming:
                return
        for silence in self._silences:
            silence.step(observation)
        # A skipped frame was not decoded, so it may be unreadable too.
        if observation.status != "skipped":
            for rejects in self._rejects:
                rejects.step(observation, self._scored)

    def _findings(self) -> dict[Member, Finding]:
        return {(d.rule.name, each.fired): each for d in self._detectors.values() for each in d.findings}

    def _settle(self, time: float, observation: Observation | None) -> list[Alert]:
        """Brings the incidents into line with what the detectors now see."""
        frame = observation.frame_id if observation else None
        findings = self._findings()
        changed = self._admit(findings, time, frame)
        snapshots = []
        for incident in list(self._incidents):
            if any(member not in findings for member in incident.members):
                self._release(incident)
                findings = self._findings()
                incident.members = [member for member in incident.members if member in findings]
            if not incident.members:
                incident.alert.resolved_at = max(time, incident.alert.started_at)
                incident.alert.resolved_frame = frame
                self._incidents.remove(incident)
            elif not (self._add_frame(incident, observation, findings) or incident.alert.id in changed):
                continue
            snapshots.append(incident.snapshot())
        return snapshots

    def _admit(self, findings: dict[Member, Finding], time: float, frame: int | None) -> set[str]:
        """Gives each new finding an incident, the most telling first, and says which alerts changed."""
        known = {member for incident in self._incidents for member in incident.members}
        changed = set()
        for member in sorted(findings.keys() - known, key=lambda member: (-findings[member].rank, member)):
            finding = findings[member]
            rule = next(each.rule for each in self._detectors.values() if each.rule.name == member[0])
            incident = next((each for each in reversed(self._incidents) if each.accepts(finding)), None)
            if incident:
                incident.join(rule, finding)
            else:
                incident = Incident.open(self._source, rule, finding, time, frame)
                self._incidents.append(incident)
            changed.add(incident.alert.id)
        return changed

    def _release(self, incident: Incident) -> None:
        """When a lasting fault ends, the rules on single frames need not wait out their quiet spell."""
        names = {name for name, _ in incident.members} if incident.rank >= Rank.SUSTAINED else ()
        for detector in self._pictures:
            if isinstance(detector, counted.PictureCounter) and detector.rule.name in names:
                detector.release()

    def _add_frame(
        self, incident: Incident, observation: Observation | None, findings: dict[Member, Finding]
    ) -> bool:
        wanted = "rejected" if incident.rank == Rank.DELIVERY else "scored"
        if not observation or observation.status != wanted:
            return False
        shown = any(findings[member].last_seen == self._scored for member in incident.members)
        return shown and incident.shows_in(suspect(self._source, observation), self._scored)
