"""`drift`: a lasting change in a source, sudden or creeping, in all of its frames or in some."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oddframe.config.rules import Drift
from oddframe.detectors.channels import CHANNELS, COLUMN, MODEL_STATISTICS
from oddframe.rules.cusum import IGNORABLE, SIDES, Tests
from oddframe.rules.findings import SAME_ONSET, Finding, Rank, Seen
from oddframe.rules.reasons import UNFAMILIAR, diagnose

_TESTS = 2 * len(SIDES)
_COVERED, _BLOCKED = SIDES.index(("covered", +1)), SIDES.index(("blocked", +1))
_X, _Y, _PRINT = (COLUMN[name] for name in ("cover_x", "cover_y", "cover_print"))
_STILL = np.array([[0.08, 0.08, np.inf], [0.15, 0.15, 0.3]])
"""For each of the two, how far the middle of a cover and the projection of its pattern may wander."""
_CONTENT = np.array([name in MODEL_STATISTICS for name, _ in SIDES] * 2)
_HYSTERESIS = 0.7
_RECENT = 24
_FULL = 1 - 1e-9

_MEMORY = np.dtype(
    [
        ("levels", "<f8", _TESTS),
        ("onsets", "<i8", _TESTS),
        ("sudden", "?", _TESTS),
        ("rested", "<i8", _TESTS),
        ("anchors", "<f8", (2, 3)),
        ("recent", "<f2", (_RECENT, len(CHANNELS))),
    ]
)


@dataclass(slots=True)
class DriftState:
    kind: Literal["drift"] = "drift"
    findings: list[Finding] = field(default_factory=list)
    owned: list[list[int]] = field(default_factory=list)
    """For each finding, the tests that keep it open."""
    count: int = 0
    full_since: float | None = None
    memory: bytes = b""


class DriftDetector:
    def __init__(self, rule: Drift, state: DriftState) -> None:
        self.rule, self.findings, self._state = rule, state.findings, state
        self._memory = np.zeros((), _MEMORY)
        if len(state.memory) == _MEMORY.itemsize:
            self._memory = np.frombuffer(state.memory, _MEMORY).reshape(()).copy()
        else:
            del state.findings[:], state.owned[:]
            state.count = 0
        self._levels, self._onsets, self._sudden, self._rested, self._anchors, self._recent = (
            self._memory[name] for name in _MEMORY.names or ()
        )
        self._bars = np.ones(_TESTS)
        self._open = np.zeros(_TESTS, bool)
        self._mark_open()

    def save(self) -> DriftState:
        self._state.memory = self._memory.tobytes()
        return self._state

    def step(self, seen: Seen) -> None:
        state, levels = self._state, self._levels
        tests = seen.limits.tests(self.rule)
        ratios = tests.ratios(seen.reading)
        past = ratios > (1.0 if seen.limits.reference.independent else self._bars)
        if seen.limits.is_crowded(seen.reading):
            past &= ~_CONTENT
        if past[_COVERED] or past[_BLOCKED]:
            self._discount_motion(seen, past)
        unrest = seen.index - self._rested
        hits = past & (unrest <= tests.burst)
        idle = levels == 0
        np.putmask(self._onsets, idle, seen.index)
        if self.findings:
            np.putmask(self._sudden, idle, unrest <= 2)
        levels += np.where(hits, tests.up, -tests.down)
        np.maximum(np.minimum(levels, 1.0, out=levels), 0.0, out=levels)
        np.putmask(self._rested, ratios <= tests.rest, seen.index)
        self._recent[state.count % _RECENT] = np.minimum(seen.reading, 6e4)
        state.count += 1

        if self.findings:
            self._follow(seen, past)
        if levels.max() < _FULL:
            if state.full_since is not None and levels.max() < 0.5:
                state.full_since = None
            return
        if state.full_since is None:
            state.full_since = seen.time
        if abs(seen.time - state.full_since) >= self.rule.duration:
            fired = np.flatnonzero((levels >= _FULL) & ~self._open)
            if len(fired):
                self._fire(fired.tolist(), seen, tests)

    def _discount_motion(self, seen: Seen, past: NDArray[np.bool_]) -> None:
        """A lorry or a crowd hides as much as a cover does, but it does not keep still."""
        now = seen.reading[[_X, _Y, _PRINT]]
        for test, anchor, still in zip((_COVERED, _BLOCKED), self._anchors, _STILL, strict=True):
            if self._levels[test] < 0.1:
                anchor[:] = now
            elif not self._open[test] and (np.abs(now - anchor) > still).any():
                past[test] = False

    def _follow(self, seen: Seen, past: NDArray[np.bool_]) -> None:
        for finding, owned in list(zip(self.findings, self._state.owned, strict=True)):
            if past[owned].any():
                finding.last_seen = seen.index
            elif not self._levels[owned].all():
                owned[:] = [test for test in owned if self._levels[test] > 0]
                if not owned:
                    self.findings.remove(finding)
                    self._state.owned.remove(owned)
                self._mark_open()

    def _fire(self, fired: list[int], seen: Seen, tests: Tests) -> None:
        first = fired[0]
        onset = int(self._onsets[first])
        finding = None
        if not self.findings or self._is_another_fault(first, onset, seen):
            reason, evidence, rank = self._diagnose(first, seen, tests)
            if not self.findings or reason not in (UNFAMILIAR, *(other.reason for other in self.findings)):
                finding = Finding(reason, evidence, rank, onset, seen.index, seen.index)
        if finding:
            self.findings.append(finding)
            self._state.owned.append(fired)
        else:
            self._state.owned[-1] += fired
        self._mark_open()

    def _is_another_fault(self, test: int, onset: int, seen: Seen) -> bool:
        """A creeping fault passes one limit after another, so a second fault must arrive with a jump."""
        late = onset > self.findings[-1].onset + SAME_ONSET
        return late and test < len(SIDES) and self._sudden[test] and not seen.limits.reference.independent

    def _diagnose(self, test: int, seen: Seen, tests: Tests) -> tuple[str, str, Rank]:
        recent = self._recent[: self._state.count].astype(float)
        odd = recent[tests.ratios(recent)[:, test] > 1]
        known = {SIDES[other % len(SIDES)][0] for other in np.flatnonzero(self._open)}
        known.update(*(IGNORABLE[group] for group in self.rule.ignore))
        # Whatever hides part of the view and has not kept still is traffic.
        known |= {SIDES[other][0] for other in (_COVERED, _BLOCKED) if self._levels[other] < 0.3}
        reason, evidence = diagnose(odd if len(odd) else seen.reading[None], seen.score, seen.limits, known)
        if test < len(SIDES) and len(odd) >= 0.6 * len(recent):
            return reason, evidence, Rank.SUSTAINED
        return (
            reason,
            f"{max(len(odd), 1)} of the last {len(recent)} frames are odd. {evidence}",
            Rank.SPORADIC,
        )

    def _mark_open(self) -> None:
        self._open[:] = False
        self._open[[test for owned in self._state.owned for test in owned]] = True
        self._bars[: len(SIDES)] = np.where(self._open[: len(SIDES)], _HYSTERESIS, 1.0)
