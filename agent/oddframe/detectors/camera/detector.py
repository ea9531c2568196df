"""The looks that a baseline brings, with which a camera's memory begins."""

from __future__ import annotations

from itertools import pairwise
from typing import Self

import numpy as np

from oddframe.detectors.base import Arrays, Detector, Training
from oddframe.detectors.camera.comparison import Profile, likeness
from oddframe.detectors.camera.memory import Remembered
from oddframe.detectors.camera.monitor import STATE, Monitor, State
from oddframe.imaging.look import Look
from oddframe.imaging.prepared import Prepared

FRAMES = 150
"""Of a fit's frames, so many need a look."""
_MOST_LOOKS = 40
_SPACING_SECONDS = 30.0
"""A fit's frames have no times. Taken to be this far apart, each may become a look."""


class FirstLooks(Detector):
    def __init__(self, state: bytes, looks: list[Look], novelties: list[float]) -> None:
        self._state, self.looks, self._novelties = state, looks, novelties
        self._monitor: Monitor | None = None

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        looks = [frame.look for frame in training.frames if frame.look]
        if not looks:
            return None
        monitor = Monitor()
        for before, after in pairwise(Profile.of(look).outline for look in looks):
            monitor.state.view.follow(likeness(after, before), 0.0, young=True, faulty=False)
        for place, look in enumerate(looks):
            monitor.trust(look, place * _SPACING_SECONDS)
        state = monitor.state
        state.to_trust, state.habits.hours, state.habits.latest = 0, {}, None
        kept = sorted(sorted(monitor.memory.looks, key=lambda each: -each.novelty)[:_MOST_LOOKS])
        own = [looks[round(each.time / _SPACING_SECONDS)] for each in kept]
        return cls(STATE.dump_json(state), own, [each.novelty for each in kept])

    def state(self) -> State:
        return STATE.validate_json(self._state)

    def remembered(self, time: float) -> list[Remembered]:
        """`looks`, as if they had been seen in the seconds before that time."""
        pairs = enumerate(zip(self.looks, self._novelties, strict=True), -len(self.looks))
        return [Remembered(time + place, novelty, Profile.of(look)) for place, (look, novelty) in pairs]

    def explain(self, frame: Prepared) -> dict[str, float]:
        """The channels of a frame on its own, outside any stream."""
        self._monitor = self._monitor or Monitor(self.state(), self.remembered(0.0))
        return self._monitor.judge_alone(frame.look, 0.0) if frame.look else {}

    def save(self) -> Arrays:
        looks = {name: np.array([getattr(look, name) for look in self.looks]) for name in Look._fields}
        return looks | {"state": np.frombuffer(self._state, np.uint8), "novelty": np.array(self._novelties)}

    @classmethod
    def load(cls, saved: Arrays, *_: object) -> Self:
        looks = [Look(*fields) for fields in zip(*(saved[name] for name in Look._fields), strict=True)]
        return cls(saved["state"].tobytes(), looks, saved["novelty"].tolist())
