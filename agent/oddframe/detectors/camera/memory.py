"""The healthy looks that a camera has shown: a bounded memory, and what it takes to compare a frame with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf, log2
from typing import NamedTuple

import numpy as np

from oddframe.detectors.camera.comparison import LEVEL, NEIGHBOURS, Comparison, Index, Profile, compare
from oddframe.detectors.camera.saved import SavedArray, SavedLook
from oddframe.imaging.look import Cells, Floats, Look

HOUR, DAY = 3600.0, 86_400.0
CHECK_SECONDS = 0.5
"""A camera's frames are checked at most this often. Those between carry the last check's channels."""
FIRST_FRAMES = 12
"""A camera's first usable frames are taken for healthy, and the rest are judged."""
MOST_LOOKS = 256
_ALWAYS_KEPT = 96
"""So many of the newest looks. Of the older ones, the one that added least goes first."""
_NOVEL = 0.08
"""The distance from the nearest look at which a frame is worth remembering."""
_SPACING_SECONDS = 30.0
"""Between looks. Were every frame remembered, a fault that takes a second to set in would look like its neighbour."""
_USUAL_FRAMES = 30
"""The running mean of the departures spans about so many checks."""
_USUAL_MAPS = 6
_DEPARTING_PATTERN, _DEPARTING_STOPS = 0.4, 0.7
"""How much more than usual a departing cell's pattern is uncorrelated, or its level differs in stops."""
_SPACING_GROWTH_SECONDS = 0.125
"""A young memory's spacing grows by this with each healthy check."""
_ENOUGH_LOOKS, _SAMPLING_SECONDS = 120, 1200.0
"""Until it has so many, a memory takes a look this often even if it is nothing new, for the model to be refitted on."""


class Remembered(NamedTuple):
    time: float
    novelty: float
    """Its distance from the nearest look when it was admitted."""
    profile: Profile


class Judged(NamedTuple):
    """A frame, as the network is shown it."""

    maps: Floats
    """(cell, map)"""
    whole: Floats
    comparison: Comparison
    nearest: Profile
    distance: float
    """From the nearest look."""
    departing: Cells
    """Where it differs from that look by much more than is usual."""


@dataclass(slots=True)
class Habits:
    """What is remembered beside the looks."""

    healthy: int = 0
    """How many checks were."""
    latest: SavedLook = None
    latest_at: float = -inf
    usual: SavedArray = None
    """How far each cell departs from the nearest look, on average."""
    hours: dict[int, float] = field(default_factory=dict)
    """When each hour of the day was first seen."""
    brightest: float = -inf
    """The highest level of a healthy frame, in stops."""


class Memory:
    def __init__(self, looks: list[Remembered] | None = None, habits: Habits | None = None) -> None:
        self.habits = habits or Habits()
        self.replace_looks(looks or [])
        self.latest = self.habits.latest and Profile.of(self.habits.latest)

    def replace_looks(self, looks: list[Remembered]) -> None:
        self.looks = looks
        self._index = Index([each.profile for each in looks])

    @property
    def age(self) -> float:
        """Seconds from its first healthy frame to its latest."""
        return self.habits.latest_at - min(self.habits.hours.values()) if self.habits.hours else 0.0

    def knows_hour(self, time: float) -> bool:
        """Whether the camera was healthy at this time on an earlier day."""
        return self.habits.hours.get(hour_of(time), inf) < time - DAY / 2

    def judged(self, frame: Profile, time: float) -> Judged:
        habits, distances = self.habits, self._index.distances(frame)
        nearest = [self.looks[index].profile for index in np.argsort(distances)[:NEIGHBOURS]]
        latest = self.latest or nearest[0]
        comparison = compare(frame, nearest, latest)
        usual = np.zeros_like(comparison.departure) if habits.usual is None else habits.usual
        context = [
            log2(30 + min(abs(time - habits.latest_at), DAY)),
            self.knows_hour(time),
            log2(min(habits.healthy, 300) + 1),
            max(habits.brightest - level_of(latest), 0),
            distances.min(),
        ]
        maps = np.concatenate([comparison.maps, usual[:_USUAL_MAPS]])
        whole = np.concatenate([comparison.whole, usual.mean(axis=(1, 2)), context], dtype=np.float32)
        unusual = comparison.departure - usual
        departing = np.asarray((unusual[0] > _DEPARTING_PATTERN) | (unusual[1] > _DEPARTING_STOPS))
        cells = maps.reshape(len(maps), -1).T
        return Judged(cells, whole, comparison, nearest[0], float(distances.min()), departing)

    def learn(
        self, look: Look, frame: Profile, time: float, judged: Judged | None, *, spaced: bool = True
    ) -> None:
        """Takes a frame for healthy. `judged` is None if there are no looks."""
        habits = self.habits
        habits.healthy += 1
        if judged:
            departure = judged.comparison.departure
            weight = np.float32(1 / min(max(habits.healthy - 1, 1), _USUAL_FRAMES))
            habits.usual = (
                departure if habits.usual is None else habits.usual + weight * (departure - habits.usual)
            )
        spacing = min(_SPACING_SECONDS, _SPACING_GROWTH_SECONDS * habits.healthy)
        if spaced and len(self.looks) >= NEIGHBOURS and abs(time - habits.latest_at) < spacing:
            return
        habits.latest, self.latest, habits.latest_at = look, frame, time
        habits.hours.setdefault(hour_of(time), time)
        habits.brightest = max(habits.brightest, level_of(frame))
        novelty = judged.distance if judged else 2.0
        few = len(self.looks) < _ENOUGH_LOOKS
        sampled = len(self.looks) < NEIGHBOURS or (
            few and abs(time - self.looks[-1].time) >= _SAMPLING_SECONDS
        )
        if novelty < _NOVEL and not sampled:
            return
        looks = [*self.looks, Remembered(time, novelty, frame)]
        while len(looks) > MOST_LOOKS:
            # The first look stays, since light is measured against it.
            del looks[1 + int(np.argmin([each.novelty for each in looks[1:-_ALWAYS_KEPT]]))]
        self.replace_looks(looks)


def hour_of(time: float) -> int:
    return int(time % DAY // HOUR)


def level_of(frame: Profile) -> float:
    """Its brightness, in stops."""
    return float(frame.cells[LEVEL].mean())
