"""A night mode can be so unlike the day that it passes for a fault. It shows itself by keeping hours.

A change that lasts a night, ends by itself and is back the next evening, looking the same, is taken for a mode.
"""

from dataclasses import dataclass

from oddframe.detectors.camera.causes import FAULTY
from oddframe.detectors.camera.comparison import Profile, likeness
from oddframe.detectors.camera.judgement import LIKE_A_NIGHT_MODE, Judgement
from oddframe.detectors.camera.light import LONGEST_NIGHT_SECONDS, SHORTEST_NIGHT_SECONDS
from oddframe.detectors.camera.memory import DAY, HOUR, level_of
from oddframe.detectors.camera.saved import SavedArray

_PUNCTUAL_SECONDS = 1.5 * HOUR
_ALIKE, _ALIKE_STOPS = 0.8, 0.4
"""The least likeness of two evenings' outlines, and the most that their levels differ."""


@dataclass(slots=True)
class _Spell:
    since: float
    outline: SavedArray
    level: float


@dataclass(slots=True)
class Modes:
    present: _Spell | None = None
    last_night: _Spell | None = None

    def returns(self, judgement: Judgement, frame: Profile, time: float) -> bool:
        """Follows the judgements, and says whether this frame's fault is last night's again."""
        if judgement.fault < FAULTY and self.present:
            if SHORTEST_NIGHT_SECONDS < time - self.present.since < LONGEST_NIGHT_SECONDS:
                self.last_night = self.present
            self.present = None
        if not (judgement.fault >= FAULTY and judgement.cause in LIKE_A_NIGHT_MODE):
            return False
        then = self.last_night
        if then and abs(time - then.since - DAY) < _PUNCTUAL_SECONDS:
            same_level = abs(level_of(frame) - then.level) < _ALIKE_STOPS
            if same_level and likeness(frame.outline, then.outline) > _ALIKE:
                return True
        self.present = self.present or _Spell(time, frame.outline, level_of(frame))
        return False
