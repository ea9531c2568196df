import math
import time


class Budget:
    """Seconds of the clock that are left. Without a limit, every share of it is infinite."""

    def __init__(self, seconds: float | None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    @property
    def limit(self) -> float | None:
        return None if math.isinf(self._end) else self.left

    def part(self, share: float) -> "Budget":
        return Budget(share * self.left)
