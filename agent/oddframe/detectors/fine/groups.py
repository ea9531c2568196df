"""Uploads and parts that were marked fine, as groups that depart from the baseline in one direction each."""

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.channels import CHANNELS, LIKE, SAME, SIDES, read
from oddframe.detectors.population import decode, shape_of
from oddframe.detectors.reference import Reference
from oddframe.records import Score

Floats = NDArray[np.float32]

_LEAST_SIGMAS = 2.3
"""Along a group's direction, a normal frame goes further about once in 100."""
_FEWEST, _ROUNDS = 5, 4
_CHANCE_SHARE = 0.06
"""Of the frames that are searched. A smaller group can be picked out of normal ones."""
_MOST_SIGMAS = 5.0
"""Of one signal, so that it cannot drown the others."""
_RAREST_SHAPE = 0.03
_SAME_THING, _SAME_PICTURE = 0.5, 0.9
"""Cosines between two codes."""
_SURPRISE_MARGIN = 1.5


class Traits(NamedTuple):
    """What a frame's row tells of it."""

    channels: Mapping[str, float]
    width: int
    height: int
    digest: int
    code: bytes | None

    @classmethod
    def of(cls, score: Score) -> Self:
        return cls(read(score, None), score.width, score.height, score.digest, score.code)


class Space:
    """Frames as vectors of features, signals and shape, on which normal frames spread by about 1 in any direction."""

    def __init__(self, reference: Reference) -> None:
        self.reference, spreads = reference, reference.spreads
        self._content = reference.population and reference.population.content
        # The model's scores are high for any odd frame, so they cannot tell one kind from another.
        self._signals = {
            name: (reference.at(name), max((reference.at(name, 0.95) - reference.at(name, 0.05)) / 3, floor))
            for (name, _), side in SIDES.items()
            if name in spreads and CHANNELS[name].group != "model" and (floor := side.floor / 6)
        }

    def shapes(self, frame: Traits) -> dict[str, tuple[bool, float]]:
        """Whether the frame has each shape, and what share of normal frames do."""
        size, population = self.reference.size, self.reference.population
        found = {"resized": (size != (frame.width, frame.height), 0.0)} if size else {}
        if population:
            own = shape_of(frame.width, frame.height, False, population.sides)
            found |= {
                name: (bool(getattr(own, name)), getattr(population.shares, name)) for name in own._fields
            }
        return found

    def vectors(self, frames: Sequence[Traits]) -> Floats:
        plain = [
            [
                (frame.channels.get(name, middle) - middle) / unit
                for name, (middle, unit) in self._signals.items()
            ]
            + [
                (has - share) / sqrt(max(share * (1 - share), _RAREST_SHAPE))
                for has, share in self.shapes(frame).values()
            ]
            for frame in frames
        ]
        parts = [np.clip(plain, -_MOST_SIGMAS, _MOST_SIGMAS)]
        if self._content and (code := next((frame.code for frame in frames if frame.code), None)):
            # Under load, some frames have no code.
            codes = np.zeros((len(frames), decode(code).size))
            for row, frame in zip(codes, frames, strict=True):
                row[:] = decode(frame.code)[0] if frame.code else 0
            parts.append(codes * sqrt(self._content.square) / self._content.spread)
        return np.concatenate(parts, axis=1, dtype=np.float32)


def gathered(vectors: Floats) -> NDArray[np.bool_]:
    """The frames that depart from normal together, as a new class does among the usual ones. There may be none."""
    members = np.ones(len(vectors), bool)
    for _ in range(_ROUNDS):
        along = _along(vectors, members)
        members = along > max(_LEAST_SIGMAS, np.median(along[members]) / 2)
        if members.sum() < _FEWEST:
            break
    return members & (members.sum() >= max(_FEWEST, _CHANCE_SHARE * len(vectors)))


def _along(vectors: Floats, members: NDArray[np.bool_]) -> Floats:
    """How far each frame goes in the direction of the members other than itself."""
    others = vectors[members].sum(0) - vectors * members[:, None]
    return np.asarray((vectors * others).sum(1) / (np.linalg.norm(others, axis=1) + 1e-6))


class Bounds:
    """How far some frames go in each signal, and which shapes they have. A frame beyond that has some other fault."""

    def __init__(self, frames: Sequence[Traits], space: Space) -> None:
        self._space, self._ends = space, {}
        for (name, sign), side in SIDES.items():
            values = [sign * frame.channels[name] for frame in frames if name in frame.channels]
            if values and name in space.reference.spreads:
                usual = sign * space.reference.at(name, 0.95 if sign > 0 else 0.05)
                margin = _SURPRISE_MARGIN if name == "surprise" else side.floor / 2
                self._ends[name, sign] = max(np.quantile(values, 0.98, method="higher"), usual) + margin
        self._shapes = {name for frame in frames for name, (has, _) in space.shapes(frame).items() if has}

    def hold(self, frame: Traits, *, model: bool = True) -> bool:
        return not any(
            sign * frame.channels[name] > end
            for (name, sign), end in self._ends.items()
            if name in frame.channels and (model or CHANNELS[name].group != "model")
        ) and not any(
            has and share < _RAREST_SHAPE and name not in self._shapes
            for name, (has, share) in self._space.shapes(frame).items()
        )


class _Group(NamedTuple):
    direction: Floats
    limit: float
    bounds: Bounds

    def is_near(self, vector: Floats) -> bool:
        """Either may end before the code."""
        return bool(vector[: len(self.direction)] @ self.direction[: len(vector)] > self.limit)


class Groups:
    def __init__(self, batches: Sequence[Sequence[Traits]], reference: Reference) -> None:
        """Each batch is one alert's frames, or all those that were marked one by one. One baseline scored them all."""
        self._space, frames = Space(reference), [frame for batch in batches for frame in batch]
        self.bounds = Bounds(frames, self._space)
        self._groups = [group for batch in batches for group in self._split(batch)]
        self._digests = {frame.digest for frame in frames}
        self._coded = [frame for frame in frames if frame.code]
        self._codes = np.array([_unit(frame.code or b"") for frame in self._coded])

    def _split(self, frames: Sequence[Traits]) -> Iterator[_Group]:
        vectors, left = self._space.vectors(frames), np.arange(len(frames))
        while len(left) and (members := gathered(vectors[left])).any():
            own, left = left[members], left[~members]
            direction, along = vectors[own].sum(0), _along(vectors[own], np.ones(len(own), bool))
            bounds = Bounds([frames[place] for place in own], self._space)
            limit = max(_LEAST_SIGMAS, float(np.median(along)) / 2)
            yield _Group(direction / np.linalg.norm(direction), limit, bounds)

    def match(self, frame: Traits) -> float | None:
        """The channel `fine`."""
        if frame.digest in self._digests:
            return SAME
        if frame.code and self._coded:
            cosines = self._codes @ _unit(frame.code)
            best, nearest = cosines.max(), self._coded[cosines.argmax()]
            if best > _SAME_THING and Bounds([nearest], self._space).hold(frame):
                return SAME if best > _SAME_PICTURE else LIKE
        (vector,) = self._space.vectors([frame])
        near = (each for each in self._groups if each.is_near(vector))
        return LIKE if any(each.bounds.hold(frame) for each in near) else None


def _unit(code: bytes) -> Floats:
    (features,) = decode(code)
    return np.asarray(features / (np.linalg.norm(features) + 1e-6))
