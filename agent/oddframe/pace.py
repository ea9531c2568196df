"""A source's own clock, so that the same waits serve 25 frames a second, one an hour, and a folder copied at once."""

from math import ceil
from typing import NamedTuple

NOMINAL_SECONDS = 0.1
"""Between frames whose times say nothing of their rate."""
_LEAST_SECONDS = 0.012
"""Frames that come closer than this were copied or sent in bulk, and count as NOMINAL_SECONDS apart."""
_USUAL_FRAMES = 8
FEWEST_FRAMES = 4
"""However slow a camera, a change must show in so many."""


class Pace(NamedTuple):
    event_time: float | None = None
    clock: float = 0.0
    """The event time, or later where frames came in bulk."""
    gap: float = NOMINAL_SECONDS
    """On that clock, since the frame before."""
    usual_gap: float = NOMINAL_SECONDS

    def after(self, event_time: float) -> "Pace":
        """With the next frame."""
        if self.event_time is None or event_time < self.event_time:
            return self._replace(event_time=event_time, clock=event_time, gap=self.usual_gap)
        apart = event_time - self.event_time
        least = NOMINAL_SECONDS if apart < _LEAST_SECONDS else min(apart, NOMINAL_SECONDS)
        gap = max(event_time - self.clock, least)
        # A geometric mean, which one outage hardly moves.
        usual = self.usual_gap * (gap / self.usual_gap) ** (1 / _USUAL_FRAMES)
        return Pace(event_time, self.clock + gap, gap, usual)

    def slot(self, seconds: float) -> int | None:
        """Which stretch of so many seconds the frame is in."""
        # Clear of the edges, which frames at round times would otherwise straddle by a rounding error.
        return None if self.event_time is None else int(self.clock / seconds + 0.01)

    def frames_in(self, seconds: float) -> int:
        return max(ceil(seconds / self.usual_gap - 0.01), FEWEST_FRAMES)


def span(seconds: float) -> str:
    """For people to read."""
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:.3g} {unit}"
