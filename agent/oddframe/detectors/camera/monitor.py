"""Checks one camera's frames in time order, and decides which of them its memory learns from."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf, nan
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from oddframe.detectors.camera import causes, network
from oddframe.detectors.camera.causes import CAUSES, CERTAIN, FAULTY
from oddframe.detectors.camera.clarity import Clarity
from oddframe.detectors.camera.comparison import Profile, likeness
from oddframe.detectors.camera.judgement import Judgement, flat, judge
from oddframe.detectors.camera.light import (
    Light,
    detailed,
    is_blank,
    is_uniform,
    is_unusable,
    may_be_first_night,
)
from oddframe.detectors.camera.memory import FIRST_FRAMES, Habits, Judged, Memory, Remembered
from oddframe.detectors.camera.modes import Modes, is_first_switch
from oddframe.detectors.camera.saved import SavedArray
from oddframe.detectors.camera.stillness import Stillness
from oddframe.detectors.camera.suspicion import Suspicion
from oddframe.detectors.camera.view import View
from oddframe.detectors.reference import is_repeat
from oddframe.imaging.look import Cells, Floats, Look, cell_means

_YOUNG_CHECKS = 600
"""Whether a view is fixed is decided within so many healthy checks."""
_SWITCH_FRAMES = 4
"""Taken for healthy at the first switch to or from infrared, while the exposure settles."""
_EAGER_CHECKS = 100
_STILL_LEVELS = 2.5
"""A cell that changes less between two checks keeps still."""
_HYSTERESIS = 0.7
"""The share of its limit at which a change of fixed light still counts."""


class Options(NamedTuple):
    fixed_light: bool = False
    learns: bool = True
    ignore: Collection[str] = ()
    """The groups of causes that are no fault, and so are learnt from."""


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(slots=True)
class State:
    """All that a monitor remembers beside its looks."""

    habits: Habits = field(default_factory=Habits)
    light: Light = field(default_factory=Light)
    stillness: Stillness = field(default_factory=Stillness)
    clarity: Clarity = field(default_factory=Clarity)
    modes: Modes = field(default_factory=Modes)
    suspicion: Suspicion = field(default_factory=Suspicion)
    to_trust: int = FIRST_FRAMES
    """How many more frames are taken for healthy."""
    accepted: bool = False
    """A person has said that they are, so they may even be blank or frozen."""
    size: tuple[int, int] | None = None
    """Where all healthy frames had the same."""
    view: View = field(default_factory=View)
    checks: int = 0
    digests: list[int] = field(default_factory=list)
    checked_at: float | None = None
    grey: SavedArray = None
    outline: SavedArray = None
    channels: dict[str, float] = field(default_factory=dict)
    """These last four are of the latest check."""

    def accept(self) -> None:
        """Take the next frames for healthy, whatever they show."""
        self.to_trust, self.accepted, self.channels = FIRST_FRAMES, True, {}
        self.suspicion, self.clarity, self.stillness = Suspicion(), Clarity(), Stillness()


STATE = TypeAdapter(State)


class Monitor:
    def __init__(
        self,
        state: State | None = None,
        looks: list[Remembered] | None = None,
        options: Options | None = None,
        weights: network.Weights | None = None,
    ) -> None:
        self.state, self._options = state or State(), options or Options()
        self.memory, self._weights = Memory(looks, self.state.habits), weights or network.shipped()
        if not self.memory.looks:
            self.state.to_trust = FIRST_FRAMES

    @property
    def eager(self) -> bool:
        """Whether it checks every frame, so as to be ready sooner."""
        state = self.state
        return bool(state.to_trust) or (state.stillness.learning and state.checks < _EAGER_CHECKS)

    @property
    def bad_start(self) -> bool:
        """Whether it has shown nothing but a blank or a frozen picture."""
        state = self.state
        return not self.memory.looks or (state.stillness.learning and state.channels.get("frozen", 0) > 0)

    def check(self, look: Look, digest: int, time: float, *, doubted: bool = False) -> dict[str, float]:
        """The frame's channels. One that is `doubted` cannot be among the first frames that are trusted."""
        state, frame = self.state, Profile.of(look)
        if doubted and state.to_trust:
            state.channels = {}
            return state.channels
        state.checks += 1
        gap = 0.0 if state.checked_at is None else abs(time - state.checked_at)
        unusable = is_unusable(frame, state.light.usual_share) or (
            not self.memory.looks and is_uniform(frame, look)
        )
        change = cell_means(
            np.abs(look.grey.astype(np.float32) - (look.grey if state.grey is None else state.grey))
        )
        frozen = self._follow_motion(frame, change, digest, time, gap, unusable)
        state.checked_at, state.grey, state.outline = time, look.grey, frame.outline
        judged = self.memory.judged(frame, time) if self.memory.looks else None
        judgement = (
            self._unusable(look, frame, time, gap)
            if unusable
            else self._usable(look, frame, judged, time, gap, change < _STILL_LEVELS)
        )
        # A first night is excused, but only a person's word makes a memory begin with a blank picture.
        blank_start = unusable and not judged and not state.accepted
        if state.suspicion.clears(judgement, frame) and not (frozen or blank_start or state.clarity.faded):
            self._learn(look, frame, time, judged)
        if state.clarity.faded and not judgement.fault >= FAULTY:
            judgement = Judgement(FAULTY, "faded", 2**-state.clarity.loss)
        light = (
            causes.FIXED if self._is_light_fixed else causes.STEADY if state.light.steady else causes.VARYING
        )
        state.channels = judgement.channels() | {"frozen": frozen, "light": light}
        return state.channels

    def glance(self, look: Look, time: float) -> None:
        """Only follow whether the view is fixed. Once it is, the next frames are trusted."""
        state, outline = self.state, Profile.of(look).outline
        if state.checked_at is not None:
            gap = abs(time - state.checked_at)
            state.view.follow(likeness(outline, state.outline), gap, young=True, faulty=False)
        state.checked_at, state.grey, state.outline = time, look.grey, outline
        state.to_trust, state.channels = FIRST_FRAMES, {}

    def judge_alone(self, look: Look, time: float) -> dict[str, float]:
        """The channels of a frame that is out of order, or of no stream at all. Nothing is learnt from it."""
        state, frame = self.state, Profile.of(look)
        if state.to_trust:
            return {}
        if is_unusable(frame, state.light.usual_share):
            return (flat(look) if state.light.steady else Judgement(nan)).channels()
        return self._judge(look, frame, self.memory.judged(frame, time), first_night=False).channels()

    def trust(self, look: Look, time: float) -> None:
        """Learn from a frame that is known to be normal."""
        frame, light = Profile.of(look), self.state.light
        light.always_excused |= is_unusable(frame, light.usual_share)
        self.state.to_trust += 1
        self._learn(look, frame, time, self.memory.judged(frame, time) if self.memory.looks else None)

    @property
    def _is_light_fixed(self) -> bool:
        return not self.state.to_trust and (
            self._options.fixed_light or self.state.light.is_fixed(self.memory)
        )

    def _follow_motion(
        self, frame: Profile, change: Floats, digest: int, time: float, gap: float, unusable: bool
    ) -> float:
        """Compares the frame with the last check's. Returns for how many seconds the picture has been frozen."""
        state, frozen = self.state, 0.0
        repeat = is_repeat(digest, state.digests)
        blank = unusable or is_blank(frame)
        # Uploads may all be dark or smooth, and must not wait for a first usable frame.
        if state.grey is not None and (not blank or (state.to_trust and detailed(frame).any())):
            young = state.habits.healthy < _YOUNG_CHECKS
            state.view.follow(
                likeness(frame.outline, state.outline), gap, young=young, faulty=state.suspicion.lasting
            )
        if blank:
            state.stillness.changed_at = None
        elif state.grey is not None:
            frozen = state.stillness.frozen_for(change, detailed(frame), time, gap, repeat=repeat)
        if state.accepted and state.stillness.learning and frozen:
            state.stillness.longest_pause, frozen = inf, 0.0
        return frozen

    def _unusable(self, look: Look, frame: Profile, time: float, gap: float) -> Judgement:
        state = self.state
        state.light.always_excused |= state.accepted and state.to_trust > 0
        # One frame does not say whether the camera is slow enough for this to be a night.
        if not gap and not state.light.always_excused:
            return Judgement(nan)
        if self._is_light_fixed or not state.light.excuses(frame, time, gap, self.memory):
            return flat(look)
        return Judgement(nan if state.suspicion.lasting else 0.0)

    def _usable(
        self, look: Look, frame: Profile, judged: Judged | None, time: float, gap: float, still: Cells
    ) -> Judgement:
        state = self.state
        state.light.usable(time)
        state.clarity.follow(frame, gap)
        if not judged or state.to_trust:
            state.suspicion = Suspicion()
            return Judgement(0.0)
        first_night = may_be_first_night(frame, time, gap, self.memory)
        if (
            first_night
            and not (state.suspicion.lasting or self._is_light_fixed)
            and is_first_switch(frame, self.memory)
        ):
            state.to_trust, state.suspicion = _SWITCH_FRAMES, Suspicion()
            return Judgement(0.0)
        judgement = self._judge(look, frame, judged, first_night=first_night)
        judgement = state.suspicion.weighed(judgement, frame, gap, still, state.light.usual_share)
        return (
            Judgement(0.0)
            if state.modes.returns(judgement, frame, time) and not self._is_light_fixed
            else judgement
        )

    def _judge(self, look: Look, frame: Profile, judged: Judged, *, first_night: bool) -> Judgement:
        state = self.state
        found = [
            judge(self._weights, look, frame, judged, fixed_view=state.view.fixed, first_night=first_night)
        ]
        if state.size not in (None, tuple(look.size)):
            found.insert(0, Judgement(2 * CERTAIN, "resized", float(look.size.prod() / np.prod(state.size))))
        if self._is_light_fixed:
            change, excess = state.light.change(frame, self.memory)
            if excess > (_HYSTERESIS if state.suspicion.lasting else 1):
                found.append(Judgement(CERTAIN, "brighter" if change > 0 else "darker", 2**change))
        found = [each for each in found if CAUSES[each.cause].group not in self._options.ignore] or [
            Judgement(0.0)
        ]
        return next((each for each in found if each.fault >= FAULTY), found[0])

    def _learn(self, look: Look, frame: Profile, time: float, judged: Judged | None) -> None:
        state, fixed, size = self.state, self._is_light_fixed, (int(look.size[0]), int(look.size[1]))
        if not (self._options.learns or state.to_trust):
            return
        state.size = size if not judged or size == state.size else None
        self.memory.learn(
            look,
            frame,
            time,
            judged,
            spaced=not (state.to_trust and (state.accepted or state.habits.healthy > FIRST_FRAMES)),
        )
        state.light.learn(frame, self.memory, fixed=fixed)
        state.clarity.learn(frame, time)
        state.to_trust = max(state.to_trust - 1, 0)
