"""Light alone is no fault, unless it leaves nothing to see against the camera's habit, or the light never changes."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from oddframe.detectors.camera.comparison import LEVEL, MEASURE, Profile
from oddframe.detectors.camera.memory import DAY, HOUR, Memory, hour_of, level_of
from oddframe.imaging.look import Cells, Look, stops

_SLOW_SECONDS = 240.0
"""With frames this far apart, nightfall can come between two of them."""
_KNOWN_SECONDS, _DUSK_SECONDS = 2 * DAY, 1200.0
"""A camera that has seen through two nights loses its picture to the weather or the season no faster than this."""

_DETAIL_LEVELS = 2.0
"""The detail, in grey levels, at which a cell shows something."""
_BLANK_SHARE = 0.07
"""Of cells with detail, under which any picture is blank."""
_UNIFORM_LEVELS = 6
"""The interquartile range of a uniform picture's grey levels."""
_LOST_SHARE = 0.36
"""Of the camera's usual cells with detail. A burnt-in caption and a few lamps stay under it."""
_DARK_STOPS, _WHITE_STOPS = stops(np.array([55, 215], np.uint8))
_GRADUAL_STOPS = 0.6
"""The largest step from the last healthy frame into a spell that came gradually."""
_DIM_STOPS = 0.7
"""Below the camera's brightest, where a slow camera's last frame counts as dusk."""
_UNUSUAL_SPELL_SECONDS, LONGEST_NIGHT_SECONDS = 6 * HOUR, 20 * HOUR
"""How long a gradual spell is excused at unusual hours, and any spell at all."""
_SHORTEST_NIGHT_SECONDS = 3 * HOUR
_HABIT = 2
"""Spells that make a habit. One that was excused counts for as many."""
_FIXED_STOPS, _FIXED_HOURS = 0.3, 22
"""Light is fixed if it stayed within this range for a day, of which so many hours were seen."""
_DARKER_STOPS, _BRIGHTER_STOPS = 0.33, 0.3


def detailed(frame: Profile) -> Cells:
    return np.asarray(frame.cells[MEASURE["detail_64"]] > np.log2(_DETAIL_LEVELS))


def is_blank(frame: Profile) -> bool:
    return bool(detailed(frame).mean() < _BLANK_SHARE)


def is_uniform(frame: Profile, look: Look) -> bool:
    """Blank, and without even the shading of a sky or a smooth part."""
    return is_blank(frame) and bool(np.ptp(np.percentile(look.grey, (25, 75))) < _UNIFORM_LEVELS)


def is_unusable(frame: Profile, usual_share: float) -> bool:
    """Whether the picture is too dark or too bright to show what it usually shows."""
    if detailed(frame).mean() > max(_LOST_SHARE * usual_share, _BLANK_SHARE):
        return False
    return not _DARK_STOPS < np.median(frame.cells[LEVEL]) < _WHITE_STOPS


@dataclass(slots=True)
class _Spell:
    """Unusable frames in a row."""

    since: float
    gradual: bool
    excused: bool = True
    hours: set[int] = field(default_factory=set)


@dataclass(slots=True)
class Light:
    usual_share: float = 0.0
    """Of cells with detail, in the best healthy frame."""
    always_excused: bool = False
    """Unusable frames were in the baseline, or a person has accepted them."""
    spell: _Spell | None = None
    spells_by_hour: dict[int, int] = field(default_factory=dict)
    lowest: float = inf
    highest: float = -inf
    """The healthy frames' light against the first look's, in stops."""

    def excuses(self, frame: Profile, time: float, gap: float, memory: Memory) -> bool:
        """Whether an unusable frame is only night, or glare. `gap` is the time since the last check."""
        hour, begins, slow = hour_of(time), self.spell is None, gap >= _SLOW_SECONDS
        # A lit night is dim too, but darkness that then comes at a stroke is no dusk.
        sees_at_night = memory.age >= _KNOWN_SECONDS and not self.spells_by_hour and gap < _DUSK_SECONDS
        spell = self.spell = self.spell or _Spell(
            time, _is_gradual(frame, slow and not sees_at_night, memory)
        )
        spell.hours.add(hour)
        reach = 1 if begins else 2
        habit = any(
            self.spells_by_hour.get((hour + step) % 24, 0) >= _HABIT for step in range(-reach, reach + 1)
        )
        lasted = time - spell.since
        first_night = not memory.knows_hour(time) and (slow or spell.gradual)
        passing = spell.gradual and lasted < _UNUSUAL_SPELL_SECONDS
        spell.excused &= (habit or first_night or passing) and lasted < LONGEST_NIGHT_SECONDS
        return spell.excused or self.always_excused

    def usable(self, time: float) -> None:
        """Ends any spell. One that returns night after night becomes a habit, even if it comes with a switch."""
        spell, self.spell = self.spell, None
        if (
            spell
            and _SHORTEST_NIGHT_SECONDS * (not spell.excused) <= time - spell.since < LONGEST_NIGHT_SECONDS
        ):
            for hour in spell.hours:
                self.spells_by_hour[hour] = self.spells_by_hour.get(hour, 0) + (
                    _HABIT if spell.excused else 1
                )

    def is_fixed(self, memory: Memory) -> bool:
        whole_day = memory.age >= DAY and len(memory.habits.hours) >= _FIXED_HOURS
        return whole_day and self.steady

    @property
    def steady(self) -> bool:
        return self.highest - self.lowest < _FIXED_STOPS

    def change(self, frame: Profile, memory: Memory) -> tuple[float, float]:
        """From the usual light: in stops, and as a multiple of the least change that counts where it is fixed."""
        change = _against_first_look(frame, memory) - (self.lowest + self.highest) / 2
        return change, change / (_BRIGHTER_STOPS if change > 0 else -_DARKER_STOPS)

    def learn(self, frame: Profile, memory: Memory, *, fixed: bool) -> None:
        self.usual_share = max(self.usual_share, float(detailed(frame).mean()))
        if not fixed or self.lowest > self.highest:
            level = _against_first_look(frame, memory)
            self.lowest, self.highest = min(self.lowest, level), max(self.highest, level)


def may_be_first_night(frame: Profile, time: float, gap: float, memory: Memory) -> bool:
    """Whether the camera has not been seen at this hour, and its light may have changed."""
    if memory.knows_hour(time) or memory.latest is None:
        return False
    before = level_of(memory.latest)
    dimmed = max(memory.habits.brightest - before, abs(level_of(frame) - before)) > _DIM_STOPS / 2
    return gap >= _SLOW_SECONDS or dimmed


def _against_first_look(frame: Profile, memory: Memory) -> float:
    return float(np.median(frame.cells[LEVEL] - memory.looks[0].profile.cells[LEVEL]))


def _is_gradual(frame: Profile, slow: bool, memory: Memory) -> bool:
    if memory.latest is None:
        return False
    before, now = level_of(memory.latest), level_of(frame)
    dusk = now < before < memory.habits.brightest - _DIM_STOPS
    return abs(now - before) < _GRADUAL_STOPS or (slow and dusk)
