"""What the network would be shown, had each stretch of clean footage been a new camera."""

import numpy as np

from benchmarks.training.clips import HEALTHY
from oddframe.detectors.camera.comparison import SATURATION, Profile
from oddframe.detectors.camera.light import detailed, is_unusable
from oddframe.detectors.camera.memory import FIRST_FRAMES, Memory, level_of
from oddframe.detectors.camera.network import CLASSES
from oddframe.imaging.look import MEASURES

_COLOURFUL_STOPS, _FULL_LIGHT_STOPS, _DUSK_STOPS = 0.15, 0.15, 0.35
_SHORT_LIVES = 1400
"""Frames of each clip that are spent on young memories, since a camera's first day is its hardest."""


def _greyed(look, profile, memory):
    """Colour that is lost in full light is a fault, and at dusk a night mode."""
    dimmed = memory.habits.brightest - level_of(profile)
    if profile.cells[SATURATION].mean() < _COLOURFUL_STOPS or _FULL_LIGHT_STOPS < dimmed < _DUSK_STOPS:
        return []
    measures = look.measures.copy()
    measures[MEASURES.index("colour_grain")] = np.log2(0.1)
    grey = look._replace(
        colours=look.colours.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, 2), measures=measures
    )
    return [("cast" if dimmed <= _FULL_LIGHT_STOPS else HEALTHY, Profile.of(grey))]


def examples(clip, rng, share):
    """Maps, whole-picture values and a class for each. `share` of the frames give examples."""
    profiles = [Profile.of(moment.look) for moment in clip]
    drawn = [[(name, Profile.of(look)) for name, look in moment.drawn] for moment in clip]
    drawn_share = np.mean([bool(each) for each in drawn])
    lives, left = [np.arange(len(clip))], min(_SHORT_LIVES, 1.5 * len(clip))
    while left > 0:
        lives.append(
            np.arange(rng.integers(max(len(clip) - 30, 1)), len(clip), rng.choice([1, 1, 2, 4]))[:70]
        )
        left -= len(lives[-1])
    for life in lives:
        memory, usual = Memory(), 0.0
        for place, index in enumerate(life):
            moment, frame = clip[index], profiles[index]
            judged = memory.judged(frame, moment.time) if memory.looks else None
            usual = max(usual, detailed(frame).mean())
            if memory.habits.healthy >= FIRST_FRAMES:
                if not is_unusable(frame, usual) and rng.random() < share:
                    yield judged.maps, judged.whole, 0
                # Nothing is learnt during a fault, so its later frames, and those after it, meet an older memory.
                lag = rng.choice([0, rng.integers(1, 6), rng.integers(1, 6), rng.integers(6, 150)])
                later = life[min(place + lag, len(life) - 1)]
                shown = [each for each in drawn[later] if rng.random() < share / max(drawn_share, 0.4)]
                if lag and rng.random() < share / 2:
                    shown.append((HEALTHY, profiles[later]))
                if rng.random() < share / 12:
                    shown += _greyed(clip[later].look, profiles[later], memory)
                visible = not is_unusable(profiles[later], usual)
                for name, other in shown:
                    if visible and not is_unusable(other, usual):
                        seen = memory.judged(other, clip[later].time)
                        yield seen.maps, seen.whole, CLASSES.index(name) if name in CLASSES else 0
            memory.learn(moment.look, frame, moment.time, judged)
