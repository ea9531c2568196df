"""Runs the rules over each source's frames. Frames and a clock go in, and changes to alerts come out."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from oddframe.config.rules import Rule, TopK, ignored
from oddframe.detectors.channels import CHANNELS, Reading, read
from oddframe.detectors.population import REPEAT_FRAMES
from oddframe.detectors.reference import Reference
from oddframe.records import Alert, Observation
from oddframe.rules import counted, saved
from oddframe.rules.drift import DriftCheck, DriftState
from oddframe.rules.episodes import Episode, follow
from oddframe.rules.findings import Finding, Rank, Recalled, Seen, with_shape
from oddframe.rules.fine import as_typical
from oddframe.rules.incidents import Incident, Member, suspect
from oddframe.rules.limits import Limits
from oddframe.rules.silence import SilenceCheck, SilenceState
from oddframe.rules.top_k import Digest

HISTORY = 600
"""Frames that are read again to explain a finding."""
History = Callable[[Observation], Sequence[Observation]]
"""Gives a source's last `HISTORY` frames, up to and including this one."""

_CHECKS: dict[str, tuple[Any, Any]] = {
    "bayes_factor": (counted.BayesFactorCheck, counted.CountedState),
    "threshold": (counted.ThresholdCheck, counted.CountedState),
    "flat": (counted.FlatCheck, counted.CountedState),
    "frozen": (counted.FrozenCheck, counted.CountedState),
    "rejects": (counted.RejectsCheck, counted.CountedState),
    "drift": (DriftCheck, DriftState),
    "silent": (SilenceCheck, SilenceState),
}


class Engine:
    def __init__(self, rules: Sequence[Rule], reference: Callable[[str], Reference]) -> None:
        """`reference` finds a baseline's reference statistics by its hash."""
        self.rules = rules
        self.limits = lru_cache(maxsize=4096)(lambda baseline: Limits.of(reference(baseline)))
        self.digests = [Digest(rule) for rule in rules if isinstance(rule, TopK)]
        """One for each `top_k` rule. They span sources, so they are saved apart from them."""

    def resume(self, source: str, state: bytes | None, episode: Episode | None = None) -> "SourceRules":
        """The source's state as it was saved, under today's rules."""
        return SourceRules(self, source, saved.load(state), episode)

    def close(self, until: float, *, early: bool = False) -> list[Alert]:
        """The `top_k` reports that are due."""
        return [report for digest in self.digests for report in digest.close(until, early=early)]


class SourceRules:
    """One source. Its alerts do not depend on how frames are batched, nor on when it is saved and resumed."""

    def __init__(
        self,
        engine: Engine,
        source: str,
        state: saved.Saved,
        episode: Episode | None,
        history: History | None = None,
    ) -> None:
        """Without a `history`, it has that of the frames which it observes."""
        self._latest = deque[Observation](maxlen=0 if history else HISTORY)
        self._history = history or (lambda _: self._latest)
        self._source, self._limits = source, engine.limits
        self._index, self._incidents, self._pace = state.frames, state.incidents, state.pace
        self.episodes = [episode] if episode else []
        """The one that it was resumed with, and those since."""
        self._digests = [digest for digest in engine.digests if digest.rule.selects(source)]
        self._checks = {}
        for rule in engine.rules:
            if rule.kind in _CHECKS and rule.selects(source):
                check, fresh = _CHECKS[rule.kind]
                self._checks[rule.name] = check(rule, state.checks.get(f"{rule.kind}:{rule.name}") or fresh())
        self._silences = [each for each in self._checks.values() if isinstance(each, SilenceCheck)]
        self._drifts = [each for each in self._checks.values() if isinstance(each, DriftCheck)]
        self._ignore = ignored(engine.rules, source)

    def save(self) -> bytes:
        states = {f"{check.rule.kind}:{name}": check.save() for name, check in self._checks.items()}
        return saved.SAVED.dump_json(saved.Saved(self._index, self._incidents, states, self._pace))

    def observe(self, frames: Iterable[Observation]) -> list[Alert]:
        """A snapshot of an alert for each change to it, in order. Frames must come in event-time order."""
        changes: list[Alert] = []
        for frame in frames:
            self._rank(frame)
            if frame.collected:
                self._learn(frame)
            if frame.again:
                continue
            self._latest.append(frame)
            for silence in self._silences:
                if (since := silence.check_gap(frame)) is not None:
                    changes += self._settle(since, None)
            seen = self._read(frame)
            for check in self._checks.values():
                check.step(seen)
            if self._incidents or any(check.findings for check in self._checks.values()):
                changes += self._settle(frame.event_time, seen)
        return changes

    def tick(self, watermark: float) -> list[Alert]:
        """Every message that arrived up to `watermark` has been observed."""
        changes: list[Alert] = []
        for silence in self._silences:
            if (since := silence.check_arrivals(watermark)) is not None:
                changes += self._settle(since, None)
        # This changes only the alerts whose rules have been removed.
        return changes + self._settle(watermark, None)

    def _rank(self, frame: Observation) -> None:
        """Puts a scored frame into its episode, and offers it to `top_k`."""
        if score := frame.score:
            last = self.episodes[-1] if self.episodes else None
            episode = follow(last, frame.event_time, score, self._limits(score.baseline).reference)
            if episode and episode is not last:
                self.episodes.append(episode)
            for digest in self._digests:
                digest.add(self._source, frame, score, episode)

    def _learn(self, frame: Observation) -> None:
        """The frames that a baseline was learnt from show what is usual for each value of a stored field."""
        if (score := frame.score) and (limits := self._limits(score.baseline)).reference.independent:
            for check in self._drifts:
                check.segments.learn(frame.meta, score, read(score, limits.reference.size), limits)

    def _read(self, frame: Observation) -> Seen:
        frame, reading, limits = self._channels(frame)
        if reading:
            self._index, self._pace = self._index + 1, self._pace.after(frame.event_time)
        recall = partial(self._recall, frame)
        return Seen(frame, frame.event_time, self._pace, self._index, reading, limits, self._ignore, recall)

    def _recall(self, last: Observation) -> list[Recalled]:
        frames = [self._channels(frame) for frame in self._history(last)]
        number, recalled = self._index - sum(bool(reading) for _, reading, _ in frames), []
        digests = deque[int](maxlen=REPEAT_FRAMES)
        for frame, reading, limits in frames:
            number += bool(reading)
            if frame.score and limits:
                reading = with_shape(reading, frame.score, limits, repeat=frame.score.digest in digests)
                digests.append(frame.score.digest)
            recalled.append(Recalled(frame, number, reading))
        return recalled

    def _channels(self, frame: Observation) -> tuple[Observation, Reading, Limits | None]:
        """The frame as the checks are to see it."""
        frame, reading, limits = as_typical(frame, self._limits), Reading(), None
        if frame.score and not frame.collected:
            limits = self._limits(frame.score.baseline)
            reading = read(frame.score, limits.reference.size)
        reading.update(each for each in frame.channels.items() if not CHANNELS[each[0]].needs_baseline)
        return frame, reading, limits

    def _findings(self) -> dict[Member, Finding]:
        return {(name, each.fired): each for name, check in self._checks.items() for each in check.findings}

    def _settle(self, time: float, seen: Seen | None) -> list[Alert]:
        """Brings the incidents into line with what the checks now see."""
        frame = seen.frame.frame_id if seen else None
        findings = self._findings()
        changed = self._admit(findings, time, frame)
        snapshots = []
        for incident in list(self._incidents):
            if incident.alert.rule not in self._checks or not findings.keys() >= set(incident.members):
                self._release(incident)
                findings = self._findings()
                incident.members = [member for member in incident.members if member in findings]
                if self._hand_over(incident, findings):
                    changed.add(incident.alert.id)
            if seen and seen.frame.meta and incident.members and incident.alert.kind != "silent":
                telling = max((findings[member] for member in incident.members), key=lambda each: each.rank)
                if incident.compare_fields(telling, seen):
                    changed.add(incident.alert.id)
            if not incident.members:
                incident.alert.resolved_at = max(time, incident.alert.started_at)
                incident.alert.resolved_frame = frame
                self._incidents.remove(incident)
            elif not ((seen and self._add_frame(incident, seen, findings)) or incident.alert.id in changed):
                continue
            snapshots.append(incident.snapshot())
        return snapshots

    def _admit(self, findings: dict[Member, Finding], time: float, frame: int | None) -> set[str]:
        """Gives each new finding an incident, the most telling first, and says which alerts changed."""
        known = {member for incident in self._incidents for member in incident.members}
        changed = set()
        for member in sorted(findings.keys() - known, key=lambda member: (-findings[member].rank, member)):
            finding, rule = findings[member], self._checks[member[0]].rule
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
        for name, _ in incident.members if incident.rank >= Rank.SUSTAINED else ():
            if isinstance(check := self._checks.get(name), counted.Counter):
                check.release()

    def _hand_over(self, incident: Incident, findings: dict[Member, Finding]) -> bool:
        """Names an alert for what still keeps it open, if its own rule is gone or only chance findings are left."""
        if not incident.members:
            return False
        best, own = (
            max(incident.members, key=lambda m: findings[m].rank),
            self._checks.get(incident.alert.rule),
        )
        stale = (
            not own
            or own.rule.kind != incident.alert.kind
            or findings[best].rank == Rank.CHANCE < incident.rank
        )
        if stale:
            incident.rename(self._checks[best[0]].rule, findings[best])
        incident.alert.also = [name for name in incident.alert.also if name in self._checks]
        return stale

    def _add_frame(self, incident: Incident, seen: Seen, findings: dict[Member, Finding]) -> bool:
        wanted = seen.frame.status == "rejected" if incident.rank == Rank.DELIVERY else bool(seen.reading)
        shown = wanted and any(findings[member].last_seen == self._index for member in incident.members)
        return shown and incident.shows_in(suspect(self._source, seen.frame), self._index)
