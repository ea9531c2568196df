"""A camera's looks that were marked fine: a second memory, which is asked only when the first finds a fault.

Nothing is learnt from the frames that it excuses, so undoing a mark leaves no trace in the camera's own memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from oddframe.detectors.camera import network
from oddframe.detectors.camera.causes import FAULTY, FIXED, cause_of
from oddframe.detectors.camera.comparison import SATURATION, Profile
from oddframe.detectors.camera.judgement import judge
from oddframe.detectors.camera.memory import Memory, Remembered
from oddframe.detectors.camera.monitor import State
from oddframe.imaging.look import Look

_SAME_LIGHT_STOPS = 0.15
"""The mean difference in level, warmth and tint."""
_SAME_VIEW = 0.1
"""The distance from a fine look under which a frame is excused that only the model finds odd."""


class FineLooks:
    def __init__(self, looks: Sequence[tuple[float, Look]]) -> None:
        """Each with its time."""
        self._memory = Memory([Remembered(time, 0.0, Profile.of(look)) for time, look in looks])
        self._sizes = {tuple(look.size) for _, look in looks}

    def excuse(self, look: Look, channels: Mapping[str, float], state: State, time: float) -> bool:
        """`channels` and `state` are those of the camera's own monitor."""
        if tuple(look.size) not in self._sizes:
            return False
        frame, memory = Profile.of(look), self._memory
        tones = np.array([each.profile.cells[:SATURATION] for each in memory.looks])
        same_light = np.abs(tones - frame.cells[:SATURATION]).mean((1, 2, 3)).min() < _SAME_LIGHT_STOPS
        # The network takes no change of light for a fault, and has nothing to go by in a flat picture.
        if cause_of(channels) == "flat" or (channels.get("light") == FIXED and not same_light):
            return bool(same_light)
        nearest_time = min((each.time for each in memory.looks), key=lambda at: abs(at - time))
        memory.habits = replace(state.habits, latest_at=nearest_time)
        judged = memory.judged(frame, time)
        if channels.get("fault", 0) < FAULTY:
            return judged.distance < _SAME_VIEW
        found = judge(network.shipped(), look, frame, judged, fixed_view=state.view.fixed, first_night=False)
        return found.fault < FAULTY
