"""Finds a fault that is confined to a segment: the uploads or parts that share one value of a stored field.

A frame gets points on each side of each signal: 0 at the baseline's median, and `_LIMIT` at `drift`'s limit. A segment
has a CUSUM of its own frames' points for each side, so the rest of the traffic does not dilute its fault.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from oddframe.config.rules import Drift
from oddframe.detectors.channels import Reading
from oddframe.detectors.population import SESSION_FRAMES
from oddframe.detectors.reference import LEVELS, is_repeat
from oddframe.records import Score
from oddframe.rules.findings import Recalled, Seen, with_shape
from oddframe.rules.limits import DRIFT_FRAMES, Bound, Limits
from oddframe.rules.metadata import MISSING, MOST_FIELDS, Meta, flat, rise
from oddframe.rules.splits import KNOWN_FRAMES, LEARNING_FRAMES, MEMORY_FRAMES, Run, Segment, Split

_LIMIT, _MOST_POINTS = 10, 20
_FULL = 65
"""The points beyond its allowance at which a segment's test fires: 7 frames that are far out, or about 13."""
_ODD_SURPRISE = 2.5
"""The limit for surprise. A value's own past says nothing of it, since a baseline is not surprised by its own frames.
But one normal frame in 300 passes this, which is too few to make up a known value.
"""
_RISE, _SPREAD = 5, 5
"""Points: by how much a segment must be worse than it used to be, and about how much normal frames vary."""
_CALM = 6
"""The mean points under which the other frames count as healthy, and a faulty segment as repaired."""
_FEWEST_OTHERS = 16
_MOST_IN_A_ROW = 2
"""Only so many neighbours of one value count, since a longer run is likely to be one user's session."""
_TRUSTED_FRAMES = 128
"""A field's first frames, which are learnt from as they come."""
_GROWN = 12.0
"""The log likelihood ratio by which an unknown value must have become more common than it was."""
_WHOLE_FRAMES, _WHOLE_SIGMAS = 64, 4.0
"""While a field is learnt, all traffic must have strayed from the baseline for this long, and this far."""
_ABSENT_FRAMES, _ABSENT_GAPS = 200, 12
"""A faulty value has gone once it is absent for so many frames, and so many of its usual gaps."""
_SHAPES, _RARE_SHAPE = ("small", "landscape", "portrait"), 0.2
"""Those that are tested, if the baseline has less than this share of them. A larger picture is just a newer phone."""
_MOST_BASELINES = 16
"""A source's frames may alternate among its normals, so only a new one starts the test afresh."""


class Side(NamedTuple):
    bound: Bound
    centre: float
    usual: float
    """The mean points of the baseline's frames."""

    def points(self, reading: Reading) -> int:
        ratio = (reading[self.bound.channel] - self.centre) / (self.bound.limit - self.centre)
        return round(min(_LIMIT * ratio, _MOST_POINTS)) if ratio > 0 else 0


@dataclass(slots=True)
class SegmentState:
    baselines: list[str] = field(default_factory=list)
    sides: list[str] = field(default_factory=list)
    """What the places in a list of points stand for."""
    digests: list[int] = field(default_factory=list)
    splits: dict[str, Split] = field(default_factory=dict)


class Fault(NamedTuple):
    name: str
    value: str
    side: Side
    run: Run

    def odd_frames(self, seen: Seen) -> list[Recalled]:
        return [
            each
            for each in seen.recall()
            if each.number >= self.run.onset
            and self.side.bound.is_passed(each.reading)
            and flat(each.frame.meta).get(self.name, MISSING) == self.value
        ]


class SegmentTest:
    def __init__(self, rule: Drift, state: SegmentState) -> None:
        self._rule, self._state = rule, state
        self._full = _FULL * (rule.frames or DRIFT_FRAMES) / DRIFT_FRAMES / sqrt(rule.sensitivity)
        self._faulty = [
            (split, each)
            for split in state.splits.values()
            for each in split.segments.values()
            if each.faulty
        ]
        self.shown: set[int] = set()
        """The findings that the last frame showed."""

    def findings(self) -> set[int | None]:
        """Those that it keeps open."""
        return {run.finding for _, segment in self._faulty for run in segment.runs.values()}

    def clear(self) -> None:
        self._state.splits.clear()
        self._faulty.clear()

    def learn(self, meta: Meta, score: Score, reading: Reading, limits: Limits) -> None:
        """From a frame that the baseline was learnt from."""
        for _, split, _, segment, points in self._count(meta, score, reading, limits, collected=True):
            split.learn(segment, points)

    def step(self, seen: Seen, score: Score, limits: Limits) -> list[Fault]:
        """The tests that fire with this frame, the plainest first. The caller gives each its finding with `own`."""
        due, self.shown = [], set()
        for name, split, value, segment, points in self._count(seen.frame.meta, score, seen.reading, limits):
            if split.in_a_row <= _MOST_IN_A_ROW or segment.faulty:
                for place, run in self._advance(seen, split, segment, points):
                    side = _sides(limits, self._rule)[place]
                    if _is_confined(split, run, place) and _is_new(split, segment, run, place, side):
                        due.append(Fault(name, value, side, run))
            if split.learnt < LEARNING_FRAMES and not self._is_suspect(split, segment):
                split.learn(segment, points)
        for split, segment in self._faulty:
            gap = min(split.frames, MEMORY_FRAMES) / segment.weight
            if split.frames - segment.seen_at > max(_ABSENT_FRAMES, _ABSENT_GAPS * gap):
                segment.runs.clear()
        self._faulty[:] = [(split, segment) for split, segment in self._faulty if segment.faulty]
        due = [fault for fault in due if not self._is_one_session(fault, seen)]
        return sorted(due, key=lambda fault: (-fault.run.points / fault.run.frames, -fault.run.frames))

    def own(self, fault: Fault, finding: int) -> None:
        split = self._state.splits[fault.name]
        if not (segment := split.segments[fault.value]).faulty:
            self._faulty.append((split, segment))
        fault.run.finding = finding
        if split.learnt < LEARNING_FRAMES:
            # What it has taught so far was the fault.
            segment.learnt, segment.points = 0, []

    def _is_one_session(self, fault: Fault, seen: Seen) -> bool:
        """Whether most of its odd frames share an id, such as a user's, and are no more than one user may send."""
        ids = {name for name, split in self._state.splits.items() if split.is_id}
        odd = fault.odd_frames(seen) if ids else []
        shared = Counter(pair for each in odd for pair in flat(each.frame.meta).items() if pair[0] in ids)
        return any(len(odd) / 2 < count <= SESSION_FRAMES for _, count in shared.most_common(1))

    def _is_suspect(self, split: Split, segment: Segment) -> bool:
        """Whether learning from it might take in a fault that has just begun."""
        rising = any(3 * run.level > self._full for run in segment.runs.values())
        return segment.faulty or (rising and split.learnt > _TRUSTED_FRAMES)

    def _count(
        self, meta: Meta, score: Score, reading: Reading, limits: Limits, *, collected: bool = False
    ) -> Iterator[tuple[str, Split, str, Segment, bytes]]:
        """Counts the frame in each field, and yields those in which its value is watched."""
        state, values = self._state, flat(meta) if meta else {}
        if not (values or state.splits):
            return
        sides = _sides(limits, self._rule)
        names = [side.bound.channel + "-+"[side.bound.sign > 0] for side in sides]
        if score.baseline not in state.baselines or names != state.sides:
            state.baselines, state.sides = [*state.baselines[1 - _MOST_BASELINES :], score.baseline], names
            self.clear()
        if is_repeat(score.digest, state.digests):
            return
        reading = with_shape(reading, score, limits)
        points = bytes(side.points(reading) for side in sides)
        for name in values:
            if name not in state.splits and len(state.splits) < MOST_FIELDS:
                state.splits[name] = Split([0] * len(sides))
        for name, split in list(state.splits.items()):
            value, learning = values.get(name, MISSING), collected or split.learnt < LEARNING_FRAMES
            if name in values:
                split.present_at = split.frames
            elif split.frames - split.present_at > MEMORY_FRAMES and all(
                split is not s for s, _ in self._faulty
            ):
                del state.splits[name]
                continue
            if segment := split.count(value, points, learning=learning):
                yield name, split, value, segment, points

    def _advance(
        self, seen: Seen, split: Split, segment: Segment, points: bytes
    ) -> Iterator[tuple[int, Run]]:
        """Yields the sides whose level is full, and that have no finding yet."""
        full, runs = round(self._full * split.patience), segment.runs
        for place in [place for place, own in enumerate(points) if own > _LIMIT or place in runs]:
            own = points[place]
            run = runs[place] = runs.get(place) or Run(
                seen.index, split.frames - 1, split.points[place] - own
            )
            allowed = _allowed(split, segment, place)
            allowed -= _LIMIT - _CALM if run.finding is not None else 0
            run.level = min(run.level + own - allowed, full)
            run.frames, run.points = run.frames + 1, run.points + own
            if split.frames - run.start > MEMORY_FRAMES and run.frames > 2 * KNOWN_FRAMES:
                # Or a value that was rare for long would take as long again to count as common.
                run.frames, run.points = run.frames // 2, run.points // 2
                run.start = (run.start + split.frames) // 2
                run.start_points = (run.start_points + split.points[place]) // 2
            if run.level <= 0:
                del runs[place]
            elif run.finding is not None:
                self.shown |= {run.finding} if own > _LIMIT else set()
            elif run.level == full or run.window.hits:
                lasted = run.window.step(2 * run.level >= full, seen.time, seconds=self._rule.duration)
                if lasted and run.level == full:
                    yield place, run


def _allowed(split: Split, segment: Segment, place: int) -> int:
    """The points that a frame may have without raising the level: more for a value that always had more."""
    if segment.learnt < KNOWN_FRAMES or split.learnt < LEARNING_FRAMES:
        return _LIMIT
    highest_usual = segment.points[place] / segment.learnt + 2 * _SPREAD / sqrt(segment.learnt)
    return max(round(highest_usual + _RISE), _LIMIT)


def _is_confined(split: Split, run: Run, place: int) -> bool:
    """Whether the other frames have been healthy meanwhile."""
    others = split.frames - run.start - run.frames
    return others >= _FEWEST_OTHERS and split.points[place] - run.start_points - run.points <= _CALM * others


def _is_new(split: Split, segment: Segment, run: Run, place: int, side: Side) -> bool:
    """Whether the baseline's frames cannot have included the like."""
    frames = split.frames - run.start
    if split.learnt < LEARNING_FRAMES:
        # Had the value always been so, the traffic as a whole would still be like the baseline's.
        excess = (split.points[place] - run.start_points) / frames - side.usual
        spread = _SPREAD * sqrt(1 / frames + 1 / LEARNING_FRAMES)
        return frames >= _WHOLE_FRAMES and excess > _WHOLE_SIGMAS * spread
    if segment.learnt >= KNOWN_FRAMES:
        # A level that was reached while the value was still being learnt does not count.
        return run.points / run.frames > _allowed(split, segment, place)
    return rise(run.frames, frames, max(segment.learnt, split.dropped), split.learnt) > _GROWN


@lru_cache(maxsize=1024)
def _sides(limits: Limits, rule: Drift) -> Sequence[Side]:
    reference, sides, levels = limits.reference, [], np.arange(0.005, 1, 0.01)
    for test in limits.tests(rule).values():
        if not test.sporadic:
            bound = test.bound._replace(limit=_ODD_SURPRISE) if test.channel == "surprise" else test.bound
            side, spread = Side(bound, test.centre, 0.0), reference.spreads.get(test.channel)
            values = np.interp(levels, LEVELS, spread.quantiles).tolist() if spread else [test.centre]
            usual = sum(side.points(Reading({test.channel: each})) for each in values) / len(values)
            sides.append(side._replace(usual=usual))
    if reference.population and "size" not in rule.ignore:
        shares = {name: getattr(reference.population.shares, name) for name in _SHAPES}
        rare = (name for name in _SHAPES if shares[name] < _RARE_SHAPE)
        sides += [Side(Bound.of_shape(name), 0.0, shares[name] * _MOST_POINTS) for name in rare]
    return sides
