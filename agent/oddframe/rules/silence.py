"""`silent`: a source that has stopped sending."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Literal

from oddframe.config.rules import Rule, Silent
from oddframe.pace import span
from oddframe.records import Observation
from oddframe.rules.findings import Finding, Rank, Seen

_LEAST_FRAMES, _LEAST_SPAN = 20, 10.0
"""What it takes to establish a cadence. A key that is used once, or for one burst, never does."""
_LEAST_WAIT = 30.0
_CLOCK_SLACK = 60.0
"""Seconds by which replicas' clocks may differ. A saved time that is further ahead came from a wrong clock."""
_DAY = 86_400.0

CADENCE = Silent.model_construct(name="", after=inf)
"""Never fires. It follows every source, so that a rule that comes later need not wait for frames that may not come."""


@dataclass(slots=True)
class SilenceState:
    kind: Literal["silence"] = "silence"
    findings: list[Finding] = field(default_factory=list)
    count: int = 0
    first_time: float = 0.0
    last_time: float = 0.0
    last_arrival: float = 0.0
    watermark: float = 0.0
    fired_at: float = 0.0
    gap: float = 0.0
    jitter: float = 0.0
    recent_pause: float = 0.0
    """The longest gap lately; it halves in 500 frames, so that one outage does not hide the next."""
    longest_pause: float = 0.0
    """The same, halving in four weeks: it remembers nights and weekends."""
    added_at: float = 0.0
    """When the rule began to watch the source. None of its alerts starts earlier."""
    retired: bool = False
    """Until its next frame, so that the time away counts neither as a silence nor as a pause."""


def carry_over(
    checks: dict[str, Any], rules: Iterable[Rule], *, retired: bool, watermark: float, now: float
) -> None:
    """Prepare a source's saved checks: give each new `silent` rule the cadence that is known."""
    states = [state for state in checks.values() if isinstance(state, SilenceState)]
    for state in states:
        if state.retired and not retired:
            state.watermark = watermark
        state.retired |= retired
        if max(state.last_arrival, state.watermark) > now + _CLOCK_SLACK:
            _set_back(state, now)
    if known := max(states, key=lambda state: state.count, default=None):
        for rule in rules:
            if isinstance(rule, Silent) and (key := f"silent:{rule.name}") not in checks:
                checks[key] = replace(known, findings=[], added_at=known.watermark)


def _set_back(state: SilenceState, now: float) -> None:
    """The host's clock was ahead. No wait would run out until it got there again."""
    ahead = max(state.last_time - now, 0)
    state.first_time, state.last_time = state.first_time - ahead, state.last_time - ahead
    state.last_arrival = state.watermark = now
    state.fired_at = state.added_at = state.recent_pause = 0.0


class SilenceCheck:
    def __init__(self, rule: Silent, state: SilenceState) -> None:
        self.rule, self.findings, self._state = rule, state.findings, state

    def save(self) -> SilenceState:
        return self._state

    def check_arrivals(self, watermark: float) -> float | None:
        """Fires if nothing has arrived for too long, and then says when the wait ran out."""
        if self._state.retired:
            return None
        self._state.watermark = watermark
        return self._check(watermark - self._state.last_arrival)

    def check_gap(self, observation: Observation) -> float | None:
        """The same for a silence that is already over, as in a backlog.

        By event time: while the agent is down nothing arrives, but the frames' own times have no gap.
        """
        state, time = self._state, observation.event_time
        # A clock that is set forward leaves a gap too, but the frame after it arrives promptly and on time.
        overdue = observation.arrived_at - min(state.last_arrival, time)
        return self._check(min(time - state.last_time, overdue))

    def step(self, seen: Seen) -> None:
        state, observation = self._state, seen.frame
        self.findings.clear()
        if not state.count:
            state.first_time = state.last_time = observation.event_time
        elif not state.retired and (gap := observation.event_time - state.last_time) >= 0:
            state.recent_pause = max(gap, state.recent_pause * 0.5 ** (1 / 500))
            state.longest_pause = max(gap, state.longest_pause * 0.5 ** (gap / (28 * _DAY)))
            weight = max(1 / state.count, 0.01)
            if state.count > _LEAST_FRAMES:
                gap = min(gap, 10 * state.gap + 0.1)
            state.gap += weight * (gap - state.gap)
            state.jitter += weight * (abs(gap - state.gap) - state.jitter)
        state.count += 1
        state.retired = False
        state.last_time = max(state.last_time, observation.event_time)
        # A file copied in with its old time still came after the last watermark.
        state.last_arrival = max(state.last_arrival, observation.arrived_at, state.watermark)

    def _check(self, waited: float) -> float | None:
        state, patience = self._state, self._patience()
        if self.findings or state.retired or waited < patience:
            return None
        lasted = max(patience, state.added_at - state.last_arrival)
        evidence = f"No frame for {span(lasted)}; they normally come every {span(state.gap)}."
        self.findings.append(Finding("silent", evidence, Rank.DELIVERY, 0, state.count, -1))
        # This time makes the alert's id, so it must move on even if the camera's clock has gone back.
        since = state.last_time + patience
        state.fired_at = since if since > state.fired_at else state.last_arrival + patience
        if lasted > patience:
            state.fired_at = max(state.fired_at, state.added_at)
        return state.fired_at

    def _patience(self) -> float:
        state = self._state
        if self.rule.after is not None:
            return self.rule.after if state.count > 1 else inf
        span = state.last_time - state.first_time
        if state.count < _LEAST_FRAMES or span < _LEAST_SPAN:
            return inf
        # Random arrivals have a jitter of 0.74 gaps.
        if state.jitter < 0.35 * state.gap:
            return max(_LEAST_WAIT, 5 * state.gap, 2 * state.recent_pause)
        # Until an irregular source has been through a night, there is no telling one from an outage.
        return max(10 * _LEAST_WAIT, 5 * state.longest_pause) if span > _DAY else inf
