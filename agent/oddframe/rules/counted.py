"""Rules that ask one thing of each frame: `bayes_factor`, `threshold`, `flat`, `frozen` and `rejects`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf, log2
from typing import Generic, Literal, TypeVar

from oddframe.config.rules import BayesFactor, Counted, Flat, Frozen, Rejects, Threshold
from oddframe.detectors.channels import COLUMN
from oddframe.records import Observation
from oddframe.rules.findings import Finding, Rank, Seen
from oddframe.rules.reasons import diagnose
from oddframe.rules.repeats import is_repeat

_DIMENSIONS = 3 * 32 * 32
_VIEWS = {"s": "scene", "detail_s": "detail"}

# An alert ends after a quiet spell of several of its longest recent gaps: 20 frames after an unbroken fault, 200 after
# a lone frame, and longer while odd frames keep coming, so that it does not flap.
_QUIET_GAPS, _FIRST_GAP = 5, 40.0
_LEAST_QUIET, _MOST_QUIET = 20, 5000

R = TypeVar("R", bound=Counted)


@dataclass(slots=True)
class CountedState:
    kind: Literal["counted"] = "counted"
    findings: list[Finding] = field(default_factory=list)
    window: bytes = b""
    """A bit for each recent frame."""
    onset: int = 0
    met_since: float | None = None
    quiet: int = _MOST_QUIET
    gap: float = _FIRST_GAP
    digests: list[int] = field(default_factory=list)
    repeats: int = 0


class Counter(Generic[R]):
    """Waits for n of the last m frames, for so long, and then for the quiet spell that ends it."""

    def __init__(self, rule: R, state: CountedState) -> None:
        self.rule, self.findings, self._state = rule, state.findings, state
        self._mask = (1 << (rule.of_last or rule.frames)) - 1
        self._window = int.from_bytes(state.window) & self._mask

    def save(self) -> CountedState:
        self._state.window = self._window.to_bytes((self._window.bit_length() + 7) // 8)
        return self._state

    def release(self) -> None:
        """Ends the wait for more odd frames, since the fault behind them is known to be over."""
        if self._state.quiet >= _LEAST_QUIET // 2 and self.rule.resolve_after is None:
            self.findings.clear()
            self._state.quiet = _MOST_QUIET

    def _fires(self, hit: bool, time: float, index: int) -> bool:
        state, rule = self._state, self.rule
        state.quiet += 1
        if not (hit or self._window or self.findings):
            return False
        if not self._window:
            state.onset = index
        self._window = (self._window << 1 | hit) & self._mask
        if self._window.bit_count() < rule.frames:
            state.met_since = None
        elif state.met_since is None:
            state.met_since = time
        if hit and state.met_since is not None and abs(time - state.met_since) >= rule.duration:
            if state.quiet > _MOST_QUIET:
                state.gap = _FIRST_GAP if rule.frames == 1 and not rule.duration else 1.0
            else:
                state.gap = max(state.quiet, 0.85 * state.gap)
            state.quiet = 0
            for finding in self.findings:
                finding.last_seen = index
            return not self.findings
        # While the window still meets the rule, one more odd frame would fire a second alert.
        usual = (
            inf
            if state.met_since is not None
            else min(max(_QUIET_GAPS * state.gap, _LEAST_QUIET), _MOST_QUIET)
        )
        if state.quiet >= (rule.resolve_after or usual):
            self.findings.clear()
        return False


class PictureCounter(Counter[R], ABC):
    rank = Rank.SCORE

    def step(self, seen: Seen) -> None:
        if self._fires(self._meets(seen), seen.time, seen.index):
            reason, evidence = self._describe(seen)
            self.findings.append(
                Finding(reason, evidence, self.rank, self._onset(seen), seen.index, seen.index)
            )

    @abstractmethod
    def _meets(self, seen: Seen) -> bool: ...

    def _describe(self, seen: Seen) -> tuple[str, str]:
        return diagnose(seen.reading[None], seen.score, seen.limits)

    def _onset(self, seen: Seen) -> int:
        return self._state.onset


class BayesFactorDetector(PictureCounter[BayesFactor]):
    def _meets(self, seen: Seen) -> bool:
        return bool(self._views(seen))

    def _views(self, seen: Seen) -> list[str]:
        """Those that meet the rule."""
        least = (self.rule.evidence_bits - log2(self.rule.prior_odds)) / _DIMENSIONS
        return [
            view
            for view in _VIEWS
            if seen.reading.item(COLUMN[view]) > least
            and (not self.rule.beyond_normal or seen.limits.is_beyond_normal(seen.reading, view))
        ]

    def _describe(self, seen: Seen) -> tuple[str, str]:
        reason, evidence = super()._describe(seen)
        s, view = max((seen.reading[COLUMN[view]], _VIEWS[view]) for view in self._views(seen))
        bits = s * _DIMENSIONS
        return reason, f"{evidence} S is {s:+.2f} bits/dim on the {view} view: {bits:,.0f} bits of evidence."


class ThresholdDetector(PictureCounter[Threshold]):
    def _limit(self, seen: Seen) -> float:
        rule = self.rule
        if rule.quantile is not None:
            spread = seen.limits.reference.spreads.get(rule.score)
            return spread.at(rule.quantile) if spread else inf
        return next(limit for limit in (rule.above, rule.below) if limit is not None)

    def _meets(self, seen: Seen) -> bool:
        value, limit = seen.reading.item(COLUMN[self.rule.score]), self._limit(seen)
        return value > limit if self.rule.below is None else value < limit

    def _describe(self, seen: Seen) -> tuple[str, str]:
        reason, evidence = super()._describe(seen)
        value, side = seen.reading[COLUMN[self.rule.score]], "above" if self.rule.below is None else "below"
        return reason, f"{evidence} `{self.rule.score}` is {value:.3g}, {side} {self._limit(seen):.3g}."


class FlatDetector(PictureCounter[Flat]):
    rank = Rank.FLAT

    def _meets(self, seen: Seen) -> bool:
        return seen.limits.is_flat(seen.reading)


class FrozenDetector(PictureCounter[Frozen]):
    rank = Rank.FROZEN

    def _meets(self, seen: Seen) -> bool:
        state = self._state
        state.repeats = state.repeats + 1 if is_repeat(seen.score.digest, state.digests) else 0
        return state.repeats > seen.limits.normal_repeats

    def _describe(self, seen: Seen) -> tuple[str, str]:
        repeats = self._state.repeats
        return "frozen", f"{repeats} frames in a row have repeated an earlier one, pixel for pixel."

    def _onset(self, seen: Seen) -> int:
        return seen.index - self._state.repeats


class RejectsDetector(Counter[Rejects]):
    def step(self, observation: Observation, index: int) -> None:
        if self._fires(observation.status == "rejected", observation.event_time, index):
            count = f"{self._window.bit_count()} of the last {self._mask.bit_length()} messages"
            evidence = f"{count} could not be scored. The latest: {observation.error}"
            self.findings.append(Finding("unreadable", evidence, Rank.DELIVERY, index, index, index))
