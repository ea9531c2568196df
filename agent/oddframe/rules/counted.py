"""Rules that ask one thing of each frame: `bayes_factor`, `threshold`, `flat`, `frozen` and `rejects`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf, isnan, log2, nan
from typing import Generic, Literal, TypeVar

from oddframe.config.rules import MAX_WINDOW, BayesFactor, Counted, Drift, Flat, Frozen, Rejects, Threshold
from oddframe.detectors.camera.causes import FAULTY, cause_of, words
from oddframe.detectors.channels import SIDES, UNFAMILIAR
from oddframe.detectors.reference import is_repeat
from oddframe.pace import FEWEST_FRAMES, span
from oddframe.rules.episodes import odd_above
from oddframe.rules.findings import Finding, Rank, Seen
from oddframe.rules.limits import DEFAULT_DRIFT, Bound
from oddframe.rules.reasons import diagnose
from oddframe.rules.window import Window

_DIMENSIONS = 3 * 32 * 32
_VIEWS = {"s": "scene", "detail_s": "detail"}

# An alert ends after a quiet spell of several of its longest recent gaps: 20 frames after an unbroken fault, 200 after
# a lone frame, and longer while odd frames keep coming, so that it does not flap.
_QUIET_GAPS, _FIRST_GAP = 5, 40.0
_LEAST_QUIET, _MOST_QUIET = 20, 5000

_QUIET_SECONDS = 5.0
"""On a camera, the shortest quiet spell lasts this long instead."""

R = TypeVar("R", bound=Counted)


@dataclass(slots=True)
class CountedState:
    kind: Literal["counted"] = "counted"
    findings: list[Finding] = field(default_factory=list)
    window: Window = field(default_factory=Window)
    onset: int = 0
    quiet: int = _MOST_QUIET
    gap: float = _FIRST_GAP
    digests: list[int] = field(default_factory=list)
    repeats: int = 0


class Counter(ABC, Generic[R]):
    """Waits for the rule's window to be met, and then for the quiet spell that ends the finding."""

    frames = 1
    seconds = 0.0
    """Unless the rule gives `frames`: how many must meet it, and on a camera for how long instead."""

    def __init__(self, rule: R, state: CountedState) -> None:
        self.rule, self.findings, self._state = rule, state.findings, state

    def save(self) -> CountedState:
        return self._state

    def release(self) -> None:
        """Ends the wait for more odd frames, since the fault behind them is known to be over."""
        if self._state.quiet >= FEWEST_FRAMES - 1 and self.rule.resolve_after is None:
            self.findings.clear()
            self._state.quiet = _MOST_QUIET

    def step(self, seen: Seen) -> None:
        state, rule, hit = self._state, self.rule, self._meets(seen)
        if hit is None:
            # A channel that is no longer measured at all must not hold an alert open for ever.
            self.findings[:] = [each for each in self.findings if seen.index - each.last_seen <= MAX_WINDOW]
            return
        timed = bool(self.seconds) and seen.monitored
        # A camera's fault that comes back while its alert is open need not last again.
        lasted = timed and hit and bool(self.findings)
        state.quiet += 1
        if not (hit or state.window.hits or self.findings):
            return
        if not state.window.hits:
            state.onset = seen.index
        frames = rule.frames or min(
            seen.pace.frames_in(self.seconds) if timed else self.frames, rule.of_last or MAX_WINDOW
        )
        if state.window.step(hit, seen.time, frames, rule.of_last, rule.duration) or lasted:
            first_gap = _FIRST_GAP if frames == 1 and not rule.duration else 1.0
            state.gap = first_gap if state.quiet > _MOST_QUIET else max(state.quiet, 0.85 * state.gap)
            state.quiet = 0
            if not self.findings:
                words, now = self._describe(seen), seen.index
                self.findings.append(Finding(*words, state.onset, now, now, self._bound(seen)))
            self.findings[0].last_seen = seen.index
            return
        # While the window still meets the rule, one more odd frame would fire a second alert.
        least = seen.pace.frames_in(_QUIET_SECONDS) if timed else _LEAST_QUIET
        usual = min(max(_QUIET_GAPS * state.gap, least), _MOST_QUIET)
        if state.quiet >= (rule.resolve_after or (usual if state.window.since is None else inf)):
            self.findings.clear()

    @abstractmethod
    def _meets(self, seen: Seen) -> bool | None:
        """None where the frame does not measure what the rule asks about."""

    @abstractmethod
    def _describe(self, seen: Seen) -> tuple[str, str, Rank]: ...

    def _bound(self, seen: Seen) -> Bound | None:
        return None


def _explained(seen: Seen, side: tuple[str, int], more: str, rule: Drift = DEFAULT_DRIFT) -> tuple[str, str]:
    if seen.reading["fault"] >= FAULTY:
        reason, evidence = words(seen.reading)
    elif not seen.limits:
        return SIDES[side].reason if side in SIDES else UNFAMILIAR, more
    else:
        reason, evidence = diagnose([seen.reading], seen.frame.score, seen.limits, side, rule)
    return reason, f"{evidence} {more}".strip()


class BayesFactorCheck(Counter[BayesFactor]):
    def _meets(self, seen: Seen) -> bool | None:
        return bool(self._views(seen)) if seen.limits else None

    def _bound(self, seen: Seen) -> Bound | None:
        return Bound("surprise", +1, odd_above(seen.limits.reference)) if seen.limits else None

    def _views(self, seen: Seen) -> list[str]:
        """Those that meet the rule. The paper's own S is of the scene alone."""
        least = (self.rule.evidence_bits - log2(self.rule.prior_odds)) / _DIMENSIONS
        views = [view for view in _VIEWS if seen.reading[view] > least]
        if seen.limits and self.rule.beyond_normal:
            return [view for view in views if seen.limits.is_beyond_normal(seen.reading, view, seen.ignore)]
        return [view for view in views if view == "s"]

    def _describe(self, seen: Seen) -> tuple[str, str, Rank]:
        s, view = max((seen.reading[view], view) for view in self._views(seen))
        more = f"S is {s:+.2f} bits/dim on the {_VIEWS[view]} view: {s * _DIMENSIONS:,.0f} bits of evidence."
        rank = Rank.SCORE if self.rule.beyond_normal else Rank.CHANCE
        return *_explained(seen, (view, +1), more, Drift(ignore=seen.ignore)), rank


class ThresholdCheck(Counter[Threshold]):
    def _limit(self, seen: Seen) -> float:
        rule = self.rule
        if rule.quantile is not None:
            return seen.limits.reference.at(rule.score, rule.quantile) if seen.limits else nan
        return next(limit for limit in (rule.above, rule.below) if limit is not None)

    def _bound(self, seen: Seen) -> Bound:
        return Bound(self.rule.score, +1 if self.rule.below is None else -1, self._limit(seen))

    def _meets(self, seen: Seen) -> bool | None:
        over = seen.reading[self.rule.score] - self._limit(seen)
        return None if isnan(over) else over > 0 if self.rule.below is None else over < 0

    def _describe(self, seen: Seen) -> tuple[str, str, Rank]:
        name, (word, sign) = self.rule.score, ("above", +1) if self.rule.below is None else ("below", -1)
        more = f"`{name}` is {seen.reading[name]:.3g}, {word} {self._limit(seen):.3g}."
        return *_explained(seen, (name, sign), more), Rank.CHANCE if self.rule.quantile else Rank.SCORE


class FlatCheck(Counter[Flat]):
    # A camera may go black for a second as it switches to night mode.
    frames, seconds = 10, 2.5

    def _meets(self, seen: Seen) -> bool | None:
        if seen.monitored:
            return cause_of(seen.reading) == "flat" if "fault" in seen.reading else None
        return seen.limits.is_flat(seen.reading) if seen.limits and "range" in seen.reading else None

    def _describe(self, seen: Seen) -> tuple[str, str, Rank]:
        return *_explained(seen, ("range", -1), ""), Rank.FLAT


class FrozenCheck(Counter[Frozen]):
    frames, seconds = 25, 2.5

    def _meets(self, seen: Seen) -> bool | None:
        if seen.monitored:
            return seen.reading["frozen"] > 0 if "frozen" in seen.reading else None
        if not (seen.limits and seen.frame.score):
            return None
        state = self._state
        state.repeats = state.repeats + 1 if is_repeat(seen.frame.score.digest, state.digests) else 0
        return state.repeats > seen.limits.normal_repeats

    def _describe(self, seen: Seen) -> tuple[str, str, Rank]:
        if seen.monitored:
            return "frozen", f"The picture has not changed for {span(seen.reading['frozen'])}.", Rank.FROZEN
        repeats = self._state.repeats
        self._state.onset = seen.index - repeats
        return (
            "frozen",
            f"{repeats} frames in a row have repeated an earlier one, pixel for pixel.",
            Rank.FROZEN,
        )


class RejectsCheck(Counter[Rejects]):
    def _meets(self, seen: Seen) -> bool | None:
        # A skipped frame was not decoded, so it may be unreadable too.
        return None if seen.frame.status == "skipped" else seen.frame.status == "rejected"

    def _describe(self, seen: Seen) -> tuple[str, str, Rank]:
        hits, last = (
            int.from_bytes(self._state.window.hits).bit_count(),
            self.rule.of_last or self.rule.frames,
        )
        evidence = f"{hits} of the last {last} messages could not be scored. The latest: {seen.frame.error}"
        return "unreadable", evidence, Rank.DELIVERY
