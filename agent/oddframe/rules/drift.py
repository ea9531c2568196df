"""`drift`: a lasting change in a source, sudden or creeping, in all of its frames or in some."""

from collections import deque
from dataclasses import dataclass, field
from math import sqrt
from typing import Literal

import numpy as np

from oddframe.config.rules import MAX_WINDOW, Drift
from oddframe.detectors.channels import CHANNELS, LARGEST, SIDES, UNFAMILIAR, Reading
from oddframe.detectors.population import Population
from oddframe.rules.camera import FaultState, FaultTest
from oddframe.rules.findings import SAME_ONSET, Finding, Rank, Seen
from oddframe.rules.limits import DEFAULT_DRIFT, DRIFT_FRAMES, Bound, Limits, Test, Track
from oddframe.rules.metadata import having
from oddframe.rules.population import CONTENT, RESHAPED, WINDOW, PopulationState, PopulationTest
from oddframe.rules.reasons import diagnose
from oddframe.rules.segments import Fault, SegmentState, SegmentTest

_RECENT = 24
"""Frames from which a reason is drawn."""
_FULL, _HALF = 1 - 1e-9, 0.5
"""The level at which a test's timer starts, and that under which it stops."""
_CALM = 0.4
"""The share of its limit under which a test of the population must stay, for a whole window, to end."""
_ODD_CONTENT = 0.9
"""The quantile of surprise from which a frame is taken for part of new content."""
_SHAPE_WORDS = {
    "small": (RESHAPED[1], "They are unusually small."),
    "landscape": (RESHAPED[0], "They are wider than high."),
    "portrait": (RESHAPED[0], "They are higher than wide."),
}


@dataclass(slots=True)
class DriftState:
    kind: Literal["drift"] = "drift"
    findings: list[Finding] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    """By test. One that is at rest has none."""
    recent: dict[str, bytes] = field(default_factory=dict)
    """By channel, its latest values as 16-bit floats."""
    camera: FaultState = field(default_factory=FaultState)
    population: PopulationState = field(default_factory=PopulationState)
    shifts: dict[str, Track] = field(default_factory=dict)
    """By test of the population, where it has reached its limit."""
    segments: SegmentState = field(default_factory=SegmentState)


class DriftCheck:
    def __init__(self, rule: Drift, state: DriftState) -> None:
        self.rule, self.findings, self._tracks, self._state = rule, state.findings, state.tracks, state
        self._unsaved = deque[Reading](maxlen=_RECENT)
        self._faults = FaultTest(rule, state.findings, state.camera)
        self._population, self._shifts = PopulationTest(state.population), state.shifts
        self.segments = SegmentTest(rule, state.segments)

    def save(self) -> DriftState:
        if self._unsaved:
            old, blank = self._state.recent, b"\xff" * max(map(len, self._state.recent.values()), default=0)
            rows = np.array([[reading[name] for name in CHANNELS] for reading in self._unsaved])
            new = zip(CHANNELS, rows.clip(-LARGEST, LARGEST).astype("<f2").T, strict=True)
            self._state.recent = {
                name: (old.get(name, blank) + a.tobytes())[-2 * _RECENT :] for name, a in new
            }
            self._unsaved.clear()
        return self._state

    def step(self, seen: Seen) -> None:
        if seen.limits and seen.limits.reference.independent:
            self._test_signals(seen, seen.limits)
        elif "fault" in seen.reading:
            self._tracks.clear()
            self._shifts.clear()
            self.segments.clear()
            self._faults.step(seen)

    def _test_signals(self, seen: Seen, limits: Limits) -> None:
        reading, tests, tracks, due = seen.reading, limits.tests(self.rule), self._tracks, []
        self._unsaved.append(reading)
        for name, test in tests.items():
            ratio = test.ratio(reading)
            if ratio > test.steps.rest or (name in tracks and test.channel in reading):
                track = tracks[name] = tracks.get(name) or Track()
                if self._advance(track, test, ratio, seen):
                    due.append(name)
        for name, track in list(tracks.items()):
            gone = name not in tests or seen.index - track.measured > MAX_WINDOW
            if gone or not (track.level or track.unrest):
                del tracks[name]
        normal = limits.reference.population
        shifted = self._test_population(seen, normal)
        confined = self.segments.step(seen, seen.frame.score, limits) if seen.frame.score else []
        if self.findings:
            open_ = {track.finding for track in (*tracks.values(), *self._shifts.values())}
            open_ |= self.segments.findings()
            self.findings[:] = [finding for finding in self.findings if finding.fired in open_]
            for finding in self.findings:
                finding.last_seen = seen.index if finding.fired in self.segments.shown else finding.last_seen
        for fault in confined:
            self.segments.own(fault, self._explain_confined(fault, seen, limits).fired)
        if due:
            finding = self._explain(tracks[due[0]], tests[due[0]], seen, limits)
            for name in due:
                tracks[name].finding = finding.fired
        for name in shifted:
            if normal and (found := self._explain_shift(name, normal, seen, limits)):
                self._shifts[name].finding = found.fired

    def _test_population(self, seen: Seen, normal: Population | None) -> list[str]:
        """The tests that fire with this frame."""
        score, rule, shifts, due = seen.frame.score, self.rule, self._shifts, []
        if not (score and normal and self._population.follows(score.baseline)):
            shifts.clear()
        for name, ratio in (
            self._population.step(score, normal, rule.ignore).items() if score and normal else ()
        ):
            ratio *= sqrt(rule.sensitivity)
            if ratio < 1 and name not in shifts:
                continue
            track = shifts.setdefault(name, Track(onset=max(seen.index - WINDOW // 2, 0)))
            track.measured, track.unrest = seen.index, 0 if ratio > _CALM else track.unrest + 1
            frames = max((rule.frames or 0) - DRIFT_FRAMES, 1)
            if (
                track.window.step(ratio >= 1, seen.time, frames, seconds=rule.duration)
                and track.finding is None
            ):
                due.append(name)
            for finding in self.findings:
                if ratio >= 1 and finding.fired == track.finding:
                    finding.last_seen = seen.index
        for name, track in list(shifts.items()):
            if track.unrest >= WINDOW or seen.index - track.measured > MAX_WINDOW:
                del shifts[name]
        return due

    def _explain_shift(self, name: str, normal: Population, seen: Seen, limits: Limits) -> Finding | None:
        """As `_explain`. None if the features have moved for a cause that the rule ignores."""
        if self.findings:
            return self.findings[-1]
        words = self._population.words(name, normal)
        if name == CONTENT:
            # Features also move with the light, the focus and the size, each of which is the better reason.
            cause = diagnose(self._recent(), seen.frame.score, limits, rule=DEFAULT_DRIFT)
            words = self._population.reshaped(normal, ()) or (words if cause[0] == UNFAMILIAR else cause)
            excused = {
                side.reason for (each, _), side in SIDES.items() if CHANNELS[each].group in self.rule.ignore
            }
            if words[0] in excused or ("size" in self.rule.ignore and words[0] in RESHAPED):
                return None
        odd = Bound("surprise", +1, limits.reference.at("surprise", _ODD_CONTENT))
        bound, onset = odd if name == CONTENT else Bound.of_shape(name), self._shifts[name].onset
        return self._add(Finding(*words, Rank.SUSTAINED, onset, seen.index, seen.index, bound), limits)

    def _explain_confined(self, fault: Fault, seen: Seen, limits: Limits) -> Finding:
        """As `_explain`, from the frames of one segment."""
        segment, bound, onset = (fault.name, fault.value), fault.side.bound, fault.run.onset
        # A test of the population keeps a finding open for hundreds of frames after its fault has ended.
        shown = {track.finding for track in self._tracks.values()} | self.segments.findings()
        for each in reversed(self.findings):
            if each.segment in (None, segment) and (each.fired in shown or onset <= each.fired + SAME_ONSET):
                return each
        own = [each.reading for each in fault.odd_frames(seen)]
        reason, evidence = _SHAPE_WORDS.get(bound.channel) or diagnose(
            own or [seen.reading], seen.frame.score, limits, bound[:2], self.rule
        )
        reason = limits.unfamiliar if reason == UNFAMILIAR else reason
        evidence = f"Frames with {having(*segment)} have changed, and the rest have not. {evidence}"
        finding = Finding(reason, evidence, Rank.SUSTAINED, onset, seen.index, seen.index, bound, segment)
        return self._add(finding, limits)

    def _add(self, finding: Finding, limits: Limits) -> Finding:
        """A segment's fault may linger for weeks, so it does not swallow a lasting one that has another reason."""
        symptom = finding.rank < Rank.SUSTAINED or finding.reason == limits.unfamiliar
        for other in self.findings:
            if symptom or other.reason == finding.reason or other.fired == finding.fired:
                return other
        self.findings.append(finding)
        return finding

    def _recent(self) -> list[Reading]:
        columns = {name: np.frombuffer(each, "<f2").tolist() for name, each in self.save().recent.items()}
        return [Reading(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _advance(self, track: Track, test: Test, ratio: float, seen: Seen) -> bool:
        """Whether the test fires with this frame."""
        steps, past = test.steps, ratio > 1
        if not track.level:
            track.onset = seen.index
        change = steps.up if past and track.unrest < steps.burst else -steps.down
        track.level, track.measured = min(max(track.level + change, 0.0), 1.0), seen.index
        track.unrest = 0 if ratio <= steps.rest else track.unrest + 1
        if not track.level:
            track.finding = None
        for finding in self.findings:
            if past and finding.fired == track.finding:
                finding.last_seen = seen.index
        if track.level < _FULL and not track.window.hits:
            return False
        lasted = track.window.step(track.level >= _HALF, seen.time, seconds=self.rule.duration)
        return lasted and track.level >= _FULL and track.finding is None

    def _explain(self, track: Track, test: Test, seen: Seen, limits: Limits) -> Finding:
        """A new finding for a test that has fired, or the open one that it is a symptom of."""
        if self.findings and not self.findings[-1].segment:
            return self.findings[-1]
        recent = self._recent()
        odd = [reading for reading in recent if test.ratio(reading) > 1]
        fired = test.channel, test.sign
        reason, evidence = diagnose(odd or [seen.reading], seen.frame.score, limits, fired, self.rule)
        rank, normal = Rank.SUSTAINED, limits.reference.population
        reshaped = normal and (
            self._population.reshaped(normal, self.rule.ignore)
            or self._population.repeated([test.ratio(reading) > 1 for reading in recent], normal)
        )
        if reshaped and reason not in ("flat", SIDES["resized", +1].reason):
            return self._add(
                Finding(*reshaped, rank, track.onset, seen.index, seen.index, test.bound), limits
            )
        reason = limits.unfamiliar if reason == UNFAMILIAR else reason
        if test.sporadic or len(odd) < 0.6 * len(recent):
            rank = Rank.SPORADIC
            evidence = f"{max(len(odd), 1)} of the last {len(recent)} frames are odd. {evidence}"
        return self._add(
            Finding(reason, evidence, rank, track.onset, seen.index, seen.index, test.bound), limits
        )
