"""A night mode, or a lamp on a timer, can be so unlike the other looks that it passes for a fault.

Infrared shows itself by having no colour. Any other mode does so by keeping hours: it ends by itself, and is back at
the same time the next day, looking the same.
"""

from dataclasses import dataclass

import numpy as np

from oddframe.detectors.camera.causes import FAULTY
from oddframe.detectors.camera.comparison import NEIGHBOURS, SATURATION, Profile, likeness
from oddframe.detectors.camera.judgement import LIKE_A_NIGHT_MODE, Judgement
from oddframe.detectors.camera.light import LONGEST_NIGHT_SECONDS, is_blank
from oddframe.detectors.camera.memory import DAY, HOUR, Memory, level_of
from oddframe.detectors.camera.saved import SavedArray

_GREY_STOPS = 0.02
"""The saturation under which a cell has no colour."""
_GREY_SHARE = 0.85
"""Of the cells of an infrared picture. The rest may hold a coloured caption."""
_SHORTEST_SECONDS, _PUNCTUAL_SECONDS = HOUR, 1.5 * HOUR
_ALIKE, _ALIKE_STOPS = 0.5, 0.4
"""The least likeness of two days' outlines, and the most that their levels differ."""


def is_first_switch(frame: Profile, memory: Memory) -> bool:
    """Whether the frame is in infrared, after colour, and next to no look is; or the reverse."""
    grey = _is_grey(frame)
    if is_blank(frame) or memory.latest is None or _is_grey(memory.latest) == grey:
        return False
    return sum(_is_grey(each.profile) == grey for each in memory.looks) < NEIGHBOURS


def _is_grey(frame: Profile) -> bool:
    return bool(np.mean(frame.cells[SATURATION] < _GREY_STOPS) > _GREY_SHARE)


@dataclass(slots=True)
class _Spell:
    since: float
    outline: SavedArray
    level: float


@dataclass(slots=True)
class Modes:
    present: _Spell | None = None
    yesterday: _Spell | None = None

    def returns(self, judgement: Judgement, frame: Profile, time: float) -> bool:
        """Follows the judgements, and says whether this frame's fault is yesterday's again."""
        if judgement.fault < FAULTY and self.present:
            if _SHORTEST_SECONDS < time - self.present.since < LONGEST_NIGHT_SECONDS:
                self.yesterday = self.present
            self.present = None
        if not (judgement.fault >= FAULTY and judgement.cause in LIKE_A_NIGHT_MODE):
            return False
        then = self.yesterday
        if then and abs(time - then.since - DAY) < _PUNCTUAL_SECONDS:
            same_level = abs(level_of(frame) - then.level) < _ALIKE_STOPS
            if same_level and likeness(frame.outline, then.outline) > _ALIKE:
                return True
        self.present = self.present or _Spell(time, frame.outline, level_of(frame))
        return False
