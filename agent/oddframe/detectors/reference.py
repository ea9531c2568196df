"""All that the rules need to know of a baseline."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import nan
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from oddframe.detectors.population import Content, Population
from oddframe.imaging.prepared import Prepared
from oddframe.kinds import KINDS, Kind, OfAKind

LEVELS = (0.0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999, 1.0)
_STRETCH = 30
_LONGEST_LOOP = 8
"""Pictures. A stuck capture card often cycles through its few buffers instead of holding one."""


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


class Reference(OfAKind):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    spreads: dict[str, Spread]
    """By channel. A channel that the source lacks is left out."""
    size: tuple[int, int] | None
    """Width and height, where all frames had the same."""
    longest_repeat: int
    """The most frames in a row that only repeated a recent one."""
    frames: int
    population: Population | None = None
    """Of independent frames. Baselines of format 1 lack it."""

    @classmethod
    def of(
        cls,
        kind: Kind,
        frames: Sequence[Prepared],
        channels: Mapping[str, NDArray[np.floating]],
        content: Content | None = None,
    ) -> Self:
        known = {name: values[np.isfinite(values)] for name, values in channels.items()}
        sizes, recent = {(frame.width, frame.height) for frame in frames}, list[int]()
        runs = groupby(is_repeat(frame.digest, recent) for frame in frames)
        return cls(
            kind=kind,
            spreads={name: Spread.of(values) for name, values in known.items() if len(values)},
            size=sizes.pop() if len(sizes) == 1 else None,
            longest_repeat=max((len(list(run)) for repeated, run in runs if repeated), default=0),
            frames=len(frames),
            population=None if KINDS[kind].sequential else Population.of(frames, content),
        )

    def at(self, channel: str, level: float = 0.5) -> float:
        """A quantile of a channel, or NaN if the baseline did not measure it."""
        return self.spreads[channel].at(level) if channel in self.spreads else nan

    @property
    def band(self) -> tuple[float, float]:
        """The surprise of 98% of normal frames."""
        quantiles = self.spreads["surprise"].quantiles
        return quantiles[LEVELS.index(0.01)], quantiles[LEVELS.index(0.99)]


def is_repeat(digest: int, recent: list[int]) -> bool:
    """Whether the picture is one of the last few distinct ones, which `recent` keeps."""
    if digest in recent:
        return True
    recent[:] = [*recent, digest][-_LONGEST_LOOP:]
    return False
