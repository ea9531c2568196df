"""A camera's tests. Its monitor has judged each frame, and `drift` asks whether the fault lasts or keeps returning."""

from collections.abc import Collection
from dataclasses import dataclass, field

from oddframe.config.rules import Drift
from oddframe.detectors.camera.causes import CAUSES, CERTAIN, FAULTY, FIXED, VARYING, cause_of, words
from oddframe.detectors.channels import UNFAMILIAR, Reading
from oddframe.pace import FEWEST_FRAMES
from oddframe.rules.findings import SAME_ONSET, Finding, Rank, Seen
from oddframe.rules.limits import Limits, Steps, counting
from oddframe.rules.window import Window

_CERTAIN_SECONDS = 3.0
"""How long a fault must last."""
_DOUBTFUL_SECONDS = {"covered": 20.0, "unfamiliar": 10.0, "corrupted": 6.0}
"""The same, for what people and vehicles can pass for, unless it is certain."""
_SURPRISE_SECONDS = 30.0
"""The same, for what only the model sees."""
_SURPRISING = 5.5
"""The surprise at which the model settles a doubt, or under fixed light finds a fault by itself."""
_LEAST_LIMIT = 0.55
_FORGETTING = 0.4
"""A healthy frame takes this share of what the last faulty one added."""
_QUIET_SECONDS, _QUIET_FRAMES, _QUIET_GAPS = 5.0, 3, 3.0
"""An alert ends after a quiet spell of at least this long, and of so many times the longest gap in its fault."""
_MOST_QUIETS = 12
"""A fault that returns within so many of the shortest quiet spells is flapping."""
_MOMENTS, _MOMENT_SECONDS, _MOMENT_FRAMES = 8, 15.0, 8
"""Separate moments of a fault that add up to an alert, and how long it takes to forget one."""
_NEVER_SPORADIC = ("covered", "moved", "unfamiliar", "darker", "brighter")
"""Passing traffic looks like these for a moment."""
_FULL = 1 - 1e-6
_WRECKED = 3.5
"""The `fault` of a frame that `bayes_factor` may alert on alone."""


class CameraLimits(Limits):
    """Its limits on signals only explain frames that no monitor has checked, and what `threshold` finds."""

    def _steps(self, name: str, sign: int, floor: float, rule: Drift, sporadic: bool) -> Steps | None:
        return (
            None
            if name == "surprise"
            else counting(max(floor, 1.5 * self._reach(name, sign, 0.01)), rule, sporadic)
        )

    def is_beyond_normal(self, reading: Reading, channel: str, ignore: Collection[str]) -> bool:
        # Where the light varies, a switch to night mode or a headlight can wreck one frame of a healthy camera.
        wrecked = reading["fault"] >= _WRECKED and reading["light"] > VARYING
        return wrecked and CAUSES[cause_of(reading)].group not in ignore and self._is_s_high(reading, channel)


@dataclass(slots=True)
class Evidence:
    level: float = 0.0
    """From 0 to 1, where the rule fires."""
    share: float = 0.0
    """What the last faulty frame added."""
    onset: int = 0
    votes: dict[str, float] = field(default_factory=dict)
    """For each cause, since the onset."""
    words: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Of each cause's latest frame."""
    window: Window = field(default_factory=Window)


@dataclass(slots=True)
class FaultState:
    evidence: Evidence = field(default_factory=Evidence)
    """Of a fault, or while an alert is open, of a second one."""
    moments: float = 0.0
    quiet: float = 0.0
    """Seconds since the last faulty frame."""
    quiet_frames: int = 0
    resolved: bool = False
    """Whether an alert has ended since then."""
    longest_gap: float = 0.0
    reason: str = ""
    """Of the last frame that was certainly faulty."""


class FaultTest:
    def __init__(self, rule: Drift, findings: list[Finding], state: FaultState) -> None:
        self._rule, self._findings, self._state = rule, findings, state

    def step(self, seen: Seen) -> None:
        state, reading, gap = self._state, seen.reading, seen.pace.gap
        cause, seconds = self._judge(reading)
        # One frame stands for no more than a quarter of the wait, however long after the last it comes.
        share = min(min(gap, max(seen.pace.usual_gap, 1.0)) / _CERTAIN_SECONDS, 1 / FEWEST_FRAMES)
        share = 1 / self._rule.frames if self._rule.frames else share
        state.moments = max(state.moments - min(gap / _MOMENT_SECONDS, 1 / _MOMENT_FRAMES), 0)
        if not seconds:
            self._rest(seen)
            return
        certain, reason = seconds == _CERTAIN_SECONDS, CAUSES[cause].reason
        if not (certain or self._rule.frames):
            share = min(gap / seconds, share)
        self._note_return(seen, cause, certain)
        if self._findings and not self._may_be_second(seen, reason, certain):
            state.evidence = Evidence()
        elif self._lasts(seen, cause, share):
            self._find(seen, Rank.SUSTAINED)
        elif state.moments >= _MOMENTS and not self._findings:
            self._find(seen, Rank.SPORADIC)
        state.reason = reason if certain else ""
        for finding in self._findings:
            # A second fault ends once the first shows again.
            if finding is self._findings[0] or finding.reason == reason:
                finding.last_seen = seen.index
        self._findings[1:] = [
            each for each in self._findings[1:] if seen.index - each.last_seen <= SAME_ONSET
        ]

    def _judge(self, reading: Reading) -> tuple[str, float]:
        """The cause, and for how many seconds it must last. 0 where the frame looks healthy."""
        fault, cause = reading["fault"], cause_of(reading)
        surprising, limit = (
            reading["surprise"] >= _SURPRISING,
            max(FAULTY / self._rule.sensitivity, _LEAST_LIMIT),
        )
        if CAUSES[cause].group in self._rule.ignore:
            return cause, 0.0
        if fault < limit:
            return "unfamiliar", _SURPRISE_SECONDS if surprising and reading["light"] == FIXED else 0.0
        # Traffic surprises the model too, so it has no say on what traffic passes for.
        settled = (surprising and cause not in ("covered", "corrupted")) or (
            fault >= CERTAIN and not (cause == "unfamiliar" and "surprise" in reading)
        )
        return cause, _CERTAIN_SECONDS if settled else _DOUBTFUL_SECONDS.get(cause, _CERTAIN_SECONDS)

    def _shortest_quiet(self, seen: Seen) -> float:
        return max(_QUIET_SECONDS, (_QUIET_FRAMES - 0.5) * seen.pace.usual_gap)

    def _rest(self, seen: Seen) -> None:
        state = self._state
        state.quiet, state.quiet_frames = state.quiet + seen.pace.gap, state.quiet_frames + 1
        state.evidence.level -= _FORGETTING * state.evidence.share
        if state.evidence.level <= 0:
            state.evidence = Evidence()
        needed = max(_QUIET_SECONDS, _QUIET_GAPS * state.longest_gap)
        if self._findings and state.quiet >= needed and state.quiet_frames >= _QUIET_FRAMES:
            self._findings.clear()
            state.evidence, state.moments, state.resolved = Evidence(), 0.0, True

    def _note_return(self, seen: Seen, cause: str, certain: bool) -> None:
        state = self._state
        if state.quiet_frames:
            state.moments += certain and cause not in _NEVER_SPORADIC
            flapping = self._findings or (state.resolved and state.quiet < _MOST_QUIETS * _QUIET_SECONDS)
            state.longest_gap = (
                min(max(state.longest_gap, state.quiet), _MOST_QUIETS * self._shortest_quiet(seen))
                if flapping
                else 0.0
            )
        state.quiet, state.quiet_frames, state.resolved = 0.0, 0, False

    def _may_be_second(self, seen: Seen, reason: str, certain: bool) -> bool:
        """One fault can look like another as the light changes, so a second must arrive with a jump, in video."""
        state = self._state
        new = (
            all(reason != each.reason for each in self._findings)
            and seen.index > self._findings[-1].onset + SAME_ONSET
        )
        jumped = state.evidence.level > 0 or state.reason not in ("", reason)
        return certain and new and jumped and reason != UNFAMILIAR and seen.pace.usual_gap < _QUIET_SECONDS

    def _lasts(self, seen: Seen, cause: str, share: float) -> bool:
        evidence = self._state.evidence
        if not evidence.level:
            evidence.onset = seen.index
        evidence.level, evidence.share = min(evidence.level + share, 1.0), share
        evidence.votes[cause] = evidence.votes.get(cause, 0) + seen.reading["fault"]
        evidence.words[cause] = (
            words(seen.reading) if cause == cause_of(seen.reading) else _surprise(seen.reading)
        )
        if evidence.level < _FULL and not evidence.window.hits:
            return False
        return evidence.window.step(True, seen.time, seconds=self._rule.duration)

    def _find(self, seen: Seen, rank: Rank) -> None:
        evidence = self._state.evidence
        reason, sentence = evidence.words[max(evidence.votes, key=evidence.votes.__getitem__)]
        if rank == Rank.SPORADIC:
            sentence = f"The fault comes and goes. {sentence}"
        self._findings.append(Finding(reason, sentence, rank, evidence.onset, seen.index, seen.index))
        self._state.evidence = Evidence()


def _surprise(reading: Reading) -> tuple[str, str]:
    return UNFAMILIAR, f"Surprise has stayed high, at {reading['surprise']:.1f}, though the light is fixed."
