"""Which of a camera's frames leave a look behind, in case someone marks them fine."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oddframe.detectors.camera.causes import FAULTY, FIXED

_SURPRISING = 4.0
"""Under fixed light, a little more than this is a fault by itself."""
_SPACING_SHARE, _SHORTEST_SPACING_SECONDS, LONGEST_SPACING_SECONDS = 0.25, 1.0, 1200.0
"""Between the looks that a fault leaves. The share is of how long it has lasted."""


def is_suspect(channels: Mapping[str, float], surprise: float) -> bool:
    """Whether a checked frame can add to an alert, a freeze aside."""
    return channels.get("fault", 0) >= FAULTY or (channels.get("light") == FIXED and surprise >= _SURPRISING)


@dataclass(slots=True)
class Spell:
    """Suspect checks in a row."""

    since: float | None = None
    kept_at: float = 0.0
    causes: frozenset[str] = frozenset()

    def wants_look(self, cause: str | None, time: float) -> bool:
        """Takes each check's cause, which is None for one that is not suspect."""
        if cause is None:
            self.since, self.causes = None, frozenset()
            return False
        self.since = time if self.since is None else self.since
        spacing = np.clip(
            _SPACING_SHARE * (time - self.since), _SHORTEST_SPACING_SECONDS, LONGEST_SPACING_SECONDS
        )
        if cause in self.causes and abs(time - self.kept_at) < spacing:
            return False
        self.kept_at, self.causes = time, self.causes | {cause}
        return True
