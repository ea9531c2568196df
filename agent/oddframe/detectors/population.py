"""What a baseline's frames are like as a crowd, and the codes in which rules compare later frames with them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from oddframe.imaging.prepared import Prepared

REPEAT_FRAMES = 96
"""A picture is a repeat if it is among so many before it."""
SAME_PICTURE = 0.9
"""The cosine from which two codes are of one picture, saved twice."""
SESSION_FRAMES = 24
"""One user's pictures are alike and come in a row, but are taken to be no more than this."""
_LEAST_RISE, _RISE_SIGMAS = 0.35, 5.5
"""By how much the share of frames of some shape must rise, and by how many of its standard deviations."""
_SIZE_MARGIN = 1.3
"""How far beyond the sides of 90% of normal frames an unusual side lies, as a ratio."""
_OBLONG = 1.05
_LEVELS = 7
"""A code has four bits a feature: from minus so many steps to plus so many."""
_TAIL_BYTES = 4
"""After its features, a code has its weight and its pull, as 16-bit floats."""
_MOST_ALIKE = 0.4
"""The cosine beyond which a pair counts for no more, so that a few pairs cannot raise an alert."""


def encode(steps: NDArray[Any], weights: ArrayLike = 0, pulls: ArrayLike = 0) -> list[bytes]:
    """A code for each row of whitened features. One without a weight counts for nothing in the test of content."""
    levels = (quantised(steps) + _LEVELS).astype(np.uint8)
    levels = np.pad(levels, ((0, 0), (0, levels.shape[1] % 2)), constant_values=_LEVELS)
    tails = np.empty((len(steps), 2), "<f2")
    tails[:, 0], tails[:, 1] = weights, pulls
    return [row.tobytes() for row in np.hstack([levels[:, ::2] << 4 | levels[:, 1::2], tails.view(np.uint8)])]


def quantised(steps: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(np.clip(steps.round(), -_LEVELS, _LEVELS), np.float32)


def decode(codes: bytes, count: int = 1) -> NDArray[np.float32]:
    """(count, features). They are whole numbers, so their products are exact in any order of adding."""
    packed = np.frombuffer(codes, np.uint8).reshape(count, -1)[:, :-_TAIL_BYTES]
    return np.stack([packed >> 4, packed & 15], 2).reshape(count, -1).astype(np.float32) - _LEVELS


def weights_and_pulls(codes: bytes, count: int = 1) -> NDArray[np.float32]:
    """(2, count). A picture weighs more the further it is from the baseline's. Its pull is its share of what its
    likeness to a normal picture is expected to be.
    """
    tails = np.frombuffer(codes, np.uint8).reshape(count, -1)[:, -_TAIL_BYTES:]
    return tails.copy().view("<f2").astype(np.float32).T


def likeness(cosines: NDArray[Any], these: NDArray[Any], those: NDArray[Any]) -> NDArray[np.float32]:
    """Of each pair of pictures, given their weights. The square lets the few close pairs outweigh the many others."""
    return np.asarray(np.square(cosines.clip(0, _MOST_ALIKE)) * (these[:, None] * those), np.float32)


def clumping(rows: NDArray[Any]) -> float:
    """The design effect of centred rows in time order: how many of them are worth one independent row.

    A likeness that outlasts a session is that of a sorted folder, and does not count.
    """
    lags = range(1, min(2 * SESSION_FRAMES, len(rows) - 1) + 1)
    near, far = np.array_split([np.vdot(rows[:-lag], rows[lag:]) / (len(rows) - lag) for lag in lags], 2)
    # Only up to the first lag with none, beyond which the sum would gather noise alone.
    alike = sum(takewhile(lambda product: product > 0, near - max(far.mean(), 0)))
    return float(1 + 2 * alike * len(rows) / (np.vdot(rows, rows) + 1e-9))


class Content(BaseModel):
    """How pairs of normal frames are distributed. A pair's excess is its likeness less both its pulls."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frames: int
    """From which the pulls are estimated."""
    square: float
    """The mean product of a code with itself."""
    spread: float
    """The standard deviation of the product of two."""
    excess_spread: float
    pair_skew: float
    """Of one pair's excess."""
    crowd_skew: float
    """Of the sum over all pairs of a large crowd."""
    clumping: float
    turned: tuple[str, ...]
    """The mean code of normal frames after one, two and three quarter turns, in hexadecimal."""


class Shape(NamedTuple):
    """What a frame is, or what share of frames are."""

    repeat: float
    landscape: float
    portrait: float
    small: float
    large: float


class Population(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    sides: tuple[float, float]
    """Between which the geometric mean of width and height is usual."""
    shares: Shape
    rises: Shape
    """How far each share must rise over REPEAT_FRAMES to be a drift."""
    content: Content | None
    """Where the baseline has pretrained features of whole images."""

    @classmethod
    def of(cls, frames: Sequence[Prepared], content: Content | None) -> Self:
        low, high = np.quantile([(frame.width * frame.height) ** 0.5 for frame in frames], (0.05, 0.95))
        sides, last_seen, shapes = (low / _SIZE_MARGIN, high * _SIZE_MARGIN), dict[int, int](), []
        for place, frame in enumerate(frames):
            repeat = place - last_seen.get(frame.digest, -REPEAT_FRAMES - 1) <= REPEAT_FRAMES
            shapes.append(shape_of(frame.width, frame.height, repeat, sides))
            last_seen[frame.digest] = place
        flags = np.array(shapes, float).T
        variances = np.array([each.var() * clumping(each - each.mean()) for each in flags])
        rises = np.maximum(
            _RISE_SIGMAS * np.sqrt(variances * (1 / REPEAT_FRAMES + 1 / len(frames))), _LEAST_RISE
        )
        return cls(sides=sides, shares=Shape(*flags.mean(1)), rises=Shape(*rises), content=content)


def shape_of(width: int, height: int, repeat: bool, sides: tuple[float, float]) -> Shape:
    side = (width * height) ** 0.5
    return Shape(repeat, width > _OBLONG * height, height > _OBLONG * width, side < sides[0], side > sides[1])
