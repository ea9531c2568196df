"""Uploads and parts that were marked fine, as groups that depart from the baseline in one direction each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.linalg import norm
from numpy.typing import NDArray

from oddframe.detectors.channels import CHANNELS, LIKE, SAME, SIDES, read
from oddframe.detectors.population import SAME_PICTURE, decode, shape_of
from oddframe.detectors.reference import Reference
from oddframe.records import Score

Floats = NDArray[np.float32]

_LEAST_SIGMAS = 2.3
"""Along a group's direction, a normal frame goes further about once in 100."""
_PLAIN_SIGMAS = 6.0
"""How far a group must go that no alert vouches for. The classes of normal frames go less far, and people mark those
fine too."""
_FEWEST, _ROUNDS = 5, 4
_ODDEST_SHARE = 0.15
_LEAST_COSINE = 0.6
"""With a group's direction, as a share of its members'. A frame that is far out goes far in many directions."""
_MOST_SIGMAS = 5.0
"""Of one signal, so that it cannot drown the others."""
_RAREST_SHAPE = 0.03
_SAME_THING = 0.5
"""The cosine from which two codes show one thing."""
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

    def vectors(self, frames: Sequence[Traits], *, codes: bool = True) -> Floats:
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
        if codes and self._content and (code := next((frame.code for frame in frames if frame.code), None)):
            # Under load, some frames have no code.
            rows = np.zeros((len(frames), decode(code).size))
            for row, frame in zip(rows, frames, strict=True):
                row[:] = decode(frame.code)[0] if frame.code else 0
            parts.append(rows * sqrt(self._content.square) / self._content.spread)
        return np.concatenate(parts, axis=1, dtype=np.float32)


def gathered(frames: Sequence[Traits], space: Space, known: Sequence[int] = ()) -> NDArray[np.bool_]:
    """The frames that most plainly depart from normal together, as a new class does among the usual ones.

    Normal frames have classes too, so this finds something in most traffic: ask only where a change is known of.
    `known` has the places of a few frames that show the change. A group that holds nearly all of them is the one.
    """
    return _gathered(frames, space, known)[0]


def _gathered(
    frames: Sequence[Traits], space: Space, known: Sequence[int]
) -> tuple[NDArray[np.bool_], Floats]:
    """With the vectors in which they stand out. Among few frames, the features' noise hides a change of signals."""
    full, plain = space.vectors(frames), space.vectors(frames, codes=False)
    for vectors in (full, plain) if len(known) >= _FEWEST - 1 else ():
        members = _settled(vectors, np.isin(np.arange(len(frames)), known))
        if members[list(known)].sum() >= len(known) - 1:
            return members, vectors
    everyone, surprise = (
        np.ones(len(frames), bool),
        np.array([frame.channels["surprise"] for frame in frames]),
    )
    # A rare class is lost in the mean of all frames, and a mild change is not among the oddest.
    found = [
        _settled(full, start) for start in (everyone, surprise >= np.quantile(surprise, 1 - _ODDEST_SHARE))
    ]
    best = max(found, key=lambda members: np.square(_along(full, members)[members]).sum())
    by_signals = _settled(plain, everyone)
    return (by_signals, plain) if by_signals.mean() > 0.5 >= best.mean() else (best, full)


def _settled(vectors: Floats, members: NDArray[np.bool_]) -> NDArray[np.bool_]:
    for _ in range(_ROUNDS):
        along = _along(vectors, members)
        members = along > max(_LEAST_SIGMAS, float(np.median(along[members])) / 2)
        if members.sum() < _FEWEST:
            return np.zeros_like(members)
    return members


def _along(vectors: Floats, members: NDArray[np.bool_]) -> Floats:
    """How far each frame goes in the direction of the members other than itself."""
    others = vectors[members].sum(0) - vectors * members[:, None]
    return np.asarray((vectors * others).sum(1) / (norm(others, axis=1) + 1e-6))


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
    cosine: float
    bounds: Bounds

    def is_near(self, vector: Floats) -> bool:
        """Either may end before the code."""
        shared = vector[: len(self.direction)]
        return bool(shared @ self.direction[: len(shared)] > max(_LEAST_SIGMAS, self.cosine * norm(shared)))


class Groups:
    def __init__(self, batches: Mapping[str | None, Sequence[Traits]], reference: Reference) -> None:
        """By alert, or None for those that were marked one by one. One baseline scored them all."""
        self._space, frames = Space(reference), [frame for batch in batches.values() for frame in batch]
        self.bounds = Bounds(frames, self._space)
        self._groups = [
            group
            for alert, batch in batches.items()
            for group in self._split(batch, 0 if alert else _PLAIN_SIGMAS)
        ]
        self._digests = {frame.digest for frame in frames}
        self._coded = [frame for frame in frames if frame.code]
        self._codes = np.array([_unit(frame.code or b"") for frame in self._coded])

    def _split(self, frames: Sequence[Traits], least_sigmas: float) -> Iterator[_Group]:
        while frames:
            members, vectors = _gathered(frames, self._space, ())
            if not members.any():
                return
            own, frames = list(compress(frames, members)), list(compress(frames, ~members))
            vectors = vectors[members]
            along, direction = _along(vectors, np.ones(len(own), bool)), vectors.sum(0)
            if np.median(along) > least_sigmas:
                cosine = _LEAST_COSINE * float(np.median(along / norm(vectors, axis=1)))
                yield _Group(direction / norm(direction), cosine, Bounds(own, self._space))

    def match(self, frame: Traits) -> float | None:
        """The channel `fine`."""
        if frame.digest in self._digests:
            return SAME
        if frame.code and self._coded:
            cosines = self._codes @ _unit(frame.code)
            best, nearest = cosines.max(), self._coded[cosines.argmax()]
            if best > _SAME_THING and Bounds([nearest], self._space).hold(frame):
                return SAME if best > SAME_PICTURE else LIKE
        (vector,) = self._space.vectors([frame])
        near = (each for each in self._groups if each.is_near(vector))
        return LIKE if any(each.bounds.hold(frame) for each in near) else None


def _unit(code: bytes) -> Floats:
    (features,) = decode(code)
    return np.asarray(features / (norm(features) + 1e-6))
