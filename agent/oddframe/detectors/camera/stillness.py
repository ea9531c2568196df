"""Tells a frozen picture from a still scene, which keeps its sensor's noise.

A frozen picture need not repeat exactly: it may be encoded afresh, and a clock may run over it.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from oddframe.detectors.camera.memory import CHECK_SECONDS, FIRST_FRAMES
from oddframe.imaging.look import Cells, Floats

# Changes are mean absolute differences between two checks of a cell of `Look.grey`, in grey levels.
_UNCHANGED_LEVELS = 0.02
_ENCODER_LEVELS = 0.45
"""The most that encoding a picture afresh changes it, between key frames."""
_MOVING_LEVELS = 3.0
"""A change that only something moving explains."""
_SKIPPING_LEVELS = 0.1
"""With a noise floor under this, the codec skips whatever keeps still."""
_FLOOR_RISE, _FLOOR_FALL = 0.02, 0.1
"""The most that the floor moves at one check, as shares of itself."""
_KEY_FRAME_SECONDS = 1.6
"""A frozen picture's key frames differ a little, so it counts as frozen for this long after a still check."""
_FAST_SECONDS = 5.0
"""With checks further apart, light and wind change more than noise does, and only an unchanged picture counts."""
_LONGEST_SKIP_SECONDS = 20.0
"""A codec sends a key frame at least this often."""


@dataclass(slots=True)
class Stillness:
    floor: float = inf
    """The least that the median cell of a live picture has changed lately."""
    changes: int = 0
    """How many checks have found the picture changed."""
    always_moving: bool = True
    changed_at: float | None = None
    still_at: float = -inf
    still_checks: int = 0
    longest_pause: float = 0.0
    """Seconds without a change that are this camera's habit, as when it is polled faster than it films."""

    @property
    def learning(self) -> bool:
        return self.changes < FIRST_FRAMES

    def frozen_for(self, change: Floats, detailed: Cells, time: float, gap: float, *, repeat: bool) -> float:
        """Seconds, or 0. `change` is since the check `gap` seconds ago, and `repeat` says that it is a recent frame."""
        changes = np.sort(change[detailed]).tolist()
        median, most = changes[len(changes) // 2], changes[3 * len(changes) // 4]
        # Clocks and captions run along the top and the bottom.
        middle = float(change[1:-1].max())
        if self.floor < _SKIPPING_LEVELS:
            still = middle < _UNCHANGED_LEVELS
        elif gap < _FAST_SECONDS and self.floor < inf:
            still = most < min(self.floor / 2, _ENCODER_LEVELS) and middle < _MOVING_LEVELS
        else:
            still = most < _UNCHANGED_LEVELS
        self.changed_at = time - gap if self.changed_at is None else self.changed_at
        pause, learning = time - self.changed_at, self.learning
        if still or repeat:
            self.still_at, self.still_checks = time, self.still_checks + 1
        elif learning or time - self.still_at > _KEY_FRAME_SECONDS or middle > _MOVING_LEVELS:
            usual = learning or self.floor < _SKIPPING_LEVELS or pause < 2 * self.longest_pause
            if self.still_checks and usual and not self._is_long(pause):
                self.longest_pause = max(self.longest_pause, pause)
            self.always_moving &= middle > _MOVING_LEVELS
            self._follow_floor(median, gap)
            self.changed_at, self.still_at, self.still_checks = time, -inf, 0
            self.changes += 1
            return 0.0
        # A codec skips a scene that keeps still until its next key frame.
        patient = learning or (
            self.floor < _SKIPPING_LEVELS and (self.longest_pause > 0 or not self.always_moving)
        )
        return pause if pause > 2 * self.longest_pause and (self._is_long(pause) or not patient) else 0.0

    def _follow_floor(self, median: float, gap: float) -> None:
        if median > _MOVING_LEVELS:
            # The whole picture has changed, perhaps with the light and the sensor's gain, so its noise is unknown.
            self.floor = inf
        elif self.floor == inf or self.learning:
            # Frames close together differ less than those that are compared later.
            if gap > CHECK_SECONDS / 2 or median < _SKIPPING_LEVELS:
                self.floor = min(self.floor, median)
        else:
            highest = (self.floor + _SKIPPING_LEVELS) * (1 + _FLOOR_RISE) - _SKIPPING_LEVELS
            self.floor = min(max(median, self.floor * (1 - _FLOOR_FALL)), highest)

    def _is_long(self, pause: float) -> bool:
        """Longer than any camera's habit."""
        return pause > _LONGEST_SKIP_SECONDS and self.still_checks > FIRST_FRAMES
