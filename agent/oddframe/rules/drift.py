"""`drift`: a lasting change in a source, sudden or creeping, in all of its frames or in some."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from oddframe.config.rules import MAX_WINDOW, Drift
from oddframe.detectors.channels import CHANNELS, LARGEST, Reading
from oddframe.rules.camera import FaultState, FaultTest
from oddframe.rules.findings import Finding, Rank, Seen
from oddframe.rules.limits import Limits, Test, Track
from oddframe.rules.reasons import diagnose

_RECENT = 24
"""Frames from which a reason is drawn."""
_FULL, _HALF = 1 - 1e-9, 0.5
"""The level at which a test's timer starts, and that under which it stops."""


@dataclass(slots=True)
class DriftState:
    kind: Literal["drift"] = "drift"
    findings: list[Finding] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    """By test. One that is at rest has none."""
    recent: dict[str, bytes] = field(default_factory=dict)
    """By channel, its latest values as 16-bit floats."""
    camera: FaultState = field(default_factory=FaultState)


class DriftCheck:
    def __init__(self, rule: Drift, state: DriftState) -> None:
        self.rule, self.findings, self._tracks, self._state = rule, state.findings, state.tracks, state
        self._unsaved = deque[Reading](maxlen=_RECENT)
        self._faults = FaultTest(rule, state.findings, state.camera)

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
        if self.findings:
            open_ = {track.finding for track in tracks.values()}
            self.findings[:] = [finding for finding in self.findings if finding.fired in open_]
        if due:
            finding = self._explain(tracks[due[0]], tests[due[0]], seen, limits)
            for name in due:
                tracks[name].finding = finding.fired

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
        if self.findings:
            return self.findings[-1]
        columns = {name: np.frombuffer(each, "<f2").tolist() for name, each in self.save().recent.items()}
        recent = [Reading(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        odd = [reading for reading in recent if test.ratio(reading) > 1]
        fired = test.channel, test.sign
        reason, evidence = diagnose(odd or [seen.reading], seen.frame.score, limits, fired, self.rule)
        rank = Rank.SUSTAINED
        if test.sporadic or len(odd) < 0.6 * len(recent):
            rank = Rank.SPORADIC
            evidence = f"{max(len(odd), 1)} of the last {len(recent)} frames are odd. {evidence}"
        self.findings.append(Finding(reason, evidence, rank, track.onset, seen.index, seen.index))
        return self.findings[-1]
