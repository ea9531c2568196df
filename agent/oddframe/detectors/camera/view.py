"""Whether a camera has a fixed view. One on a vehicle has none, and nor have uploads."""

from dataclasses import dataclass

from oddframe.detectors.camera.memory import FIRST_FRAMES, HOUR

_ALIKE = 0.3
"""The least likeness of two checks' outlines that show the same view."""
_ROAMING_CHECKS = 3
"""So many in a row, each unlike the one before. A camera that is knocked gives only one."""
_SLOW_SECONDS, _SLOW_ROAMING_CHECKS = 60.0, 10
"""With checks this far apart, sun and exposure can make a few unlike, so after its first frames a camera needs more."""
_SETTLED_SECONDS, _SETTLED_CHECKS = 6 * HOUR, 2000
"""A view is fixed again once it has stayed for either, as when the camera was only being installed."""


@dataclass(slots=True)
class View:
    fixed: bool = True
    has_roamed: bool = False
    has_rested: bool = False
    unlike: int = 0
    alike: int = 0
    alike_seconds: float = 0.0
    """These three count checks in a row."""

    def follow(self, likeness: float, gap: float, *, young: bool, faulty: bool) -> None:
        """`likeness` is to the check `gap` seconds ago."""
        if likeness < _ALIKE:
            self.unlike, self.alike, self.alike_seconds = self.unlike + 1, 0, 0.0
            needed = _SLOW_ROAMING_CHECKS if gap > _SLOW_SECONDS and self.has_rested else _ROAMING_CHECKS
            if self.unlike >= needed and (young or self.has_roamed) and not faulty:
                self.fixed, self.has_roamed = False, True
            return
        self.unlike, self.alike, self.alike_seconds = 0, self.alike + 1, self.alike_seconds + gap
        self.has_rested |= self.alike >= FIRST_FRAMES
        slow = self.alike >= FIRST_FRAMES and self.alike_seconds >= _SETTLED_SECONDS
        self.fixed |= slow or self.alike >= _SETTLED_CHECKS
