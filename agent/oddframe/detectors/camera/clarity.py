"""Notices a lens that mists over or drifts out of focus too slowly for any one frame to look unlike the last.

Fog, rain and night take detail away too, but they pass. So the test is whether a camera has gone for days without
one frame as clear as on its best days.
"""

from dataclasses import dataclass, field

import numpy as np

from oddframe.detectors.camera.comparison import MEASURE, Profile
from oddframe.detectors.camera.memory import DAY, HOUR

_BEST_DAYS = 3
"""The reference is their median, so that one odd frame cannot set it."""
# Losses against the reference, in stops.
_MISTED, _SOFT, _SOFT_NATIVE = 1.7, 0.45, 1.0
"""Of all detail; of fine detail beyond coarse; and of native pixels' detail beyond coarse."""
_RECOVERED = 0.7
"""The share of those losses under which an unclear camera is clear again."""
_PATIENCE_SECONDS = 40 * HOUR
_LONGEST_GAP_SECONDS = 12 * HOUR
"""Of a gap between frames, at most this counts, so that an outage is not days of mist."""


@dataclass(slots=True)
class Clarity:
    best_days: dict[int, tuple[float, float, float]] = field(default_factory=dict)
    """The fine, coarse and native detail of the clearest frame of each of the clearest days."""
    unclear_for: float = 0.0
    loss: float = 0.0
    """The least loss of fine detail since the last clear frame, in stops."""

    @property
    def faded(self) -> bool:
        return self.unclear_for > _PATIENCE_SECONDS

    def follow(self, frame: Profile, gap: float) -> None:
        if not self.best_days:
            return
        fine, coarse, native = np.median(list(self.best_days.values()), axis=0) - _detail(frame)
        worst = max(fine / _MISTED, (fine - coarse) / _SOFT, (native - coarse) / _SOFT_NATIVE)
        if worst < (_RECOVERED if self.faded else 1):
            self.unclear_for = 0.0
        else:
            loss = float(max(fine, native))
            self.loss = min(self.loss, loss) if self.unclear_for else loss
            self.unclear_for += min(gap, _LONGEST_GAP_SECONDS)

    def learn(self, frame: Profile, time: float) -> None:
        day, detail = int(time // DAY), _detail(frame)
        days = self.best_days | {day: max(self.best_days.get(day, detail), detail)}
        self.best_days = dict(sorted(days.items(), key=lambda pair: pair[1])[-_BEST_DAYS:])


def _detail(frame: Profile) -> tuple[float, float, float]:
    """Of the half of the cells that show most."""
    across, down, coarse, native = (
        frame.cells[MEASURE[name]].ravel() for name in ("across_256", "down_256", "detail_64", "fine")
    )
    best = np.argsort(coarse)[len(coarse) // 2 :]
    return float((across + down)[best].mean() / 2), float(coarse[best].mean()), float(native[best].mean())
