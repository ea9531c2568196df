"""All that the rules need to know of a baseline."""

from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

LEVELS = (0.0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999, 1.0)
_STRETCH = 30


class Spread(BaseModel):
    """How one channel is distributed over normal frames."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    count: int
    quantiles: tuple[float, ...]
    """At `LEVELS`."""
    lasting: tuple[float, float]
    """How low and how high it stayed for a stretch of frames, the most extreme 2% of stretches aside."""

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> Self:
        """`values` are in time order."""
        values = values.astype(float)
        stretches = sliding_window_view(values, min(_STRETCH, len(values)))
        highs, lows = np.quantile(stretches, (0.25, 0.75), axis=1)
        return cls(
            count=len(values),
            quantiles=tuple(np.quantile(values, LEVELS).tolist()),
            lasting=(np.quantile(lows, 0.02).item(), np.quantile(highs, 0.98).item()),
        )

    def at(self, level: float) -> float:
        return float(np.interp(level, LEVELS, self.quantiles))


class Reference(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    spreads: dict[str, Spread]
    """By channel. A channel that the source lacks is left out."""
    independent: bool
    """Whether one frame says nothing of the next, as with uploads."""
    size: tuple[int, int] | None
    """Width and height, where all frames had the same."""
    longest_repeat: int
    """The most frames in a row that only repeated a recent one."""
    frames: int

    @property
    def video(self) -> bool:
        return not self.independent

    @property
    def band(self) -> tuple[float, float]:
        """The surprise of 98% of normal frames."""
        quantiles = self.spreads["surprise"].quantiles
        return quantiles[LEVELS.index(0.01)], quantiles[LEVELS.index(0.99)]
