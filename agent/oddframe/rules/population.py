"""Tests of a source's latest frames as a crowd, which see what no single one of them shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import cbrt, sqrt

import numpy as np

from oddframe.detectors.population import (
    REPEAT_FRAMES,
    SESSION_FRAMES,
    Content,
    Population,
    Shape,
    decode,
    shape_of,
)
from oddframe.records import Score

CONTENT = "content"
WINDOW = 144
"""Frames whose content is compared with the baseline's."""
_FEWEST = 2 * SESSION_FRAMES
_LIMIT_SIGMAS = 4.75
"""A normal variable passes it once in a million times."""
_SESSION_POWER = 0.75
"""What a session's pictures share lies in fewer directions, so it varies more than their clumping alone says."""
_MOST_ALIKE, _SAME = 0.4, 0.9
"""Cosines: the most that a pair counts for, and that from which it is one picture, saved twice."""
_TURNED = 0.6
"""The cosine between the change and that of turned normal frames, from which the frames are taken for turned."""
_LATEST, _LATEST_RISE = 24, 0.4
"""A shape explains an alert of another test if its share of so many frames has risen by so much."""

RESHAPED = _ORIENTATION, _SIZE = "orientation changed", "size changed"
_WORDS = {
    "repeat": ("duplicates", "repeat a recent picture"),
    "landscape": (_ORIENTATION, "are wider than high"),
    "portrait": (_ORIENTATION, "are higher than wide"),
    "small": (_SIZE, "are unusually small"),
    "large": (_SIZE, "are unusually large"),
}


@dataclass(slots=True)
class PopulationState:
    baseline: str = ""
    digests: list[int] = field(default_factory=list)
    shapes: bytes = b""
    """For each of those frames, a bit for each field of `Shape`."""
    codes: bytes = b""
    products: list[float] = field(default_factory=list)
    """For each code, the sum of its products with the later ones."""


class PopulationTest:
    def __init__(self, state: PopulationState) -> None:
        self._state = state
        self._rows = decode(state.codes, len(state.products)) if state.products else None

    def follows(self, baseline: str) -> bool:
        """Whether its frames are of this baseline. If not, it starts afresh."""
        state = self._state
        if state.baseline == baseline:
            return True
        state.baseline, state.digests, state.shapes, state.codes, state.products = baseline, [], b"", b"", []
        self._rows = None
        return False

    def step(self, score: Score, normal: Population, ignore: Collection[str]) -> dict[str, float]:
        """By test, how far it has come with this frame: 0 is normal, and 1 its limit."""
        state, ratios = self._state, {}
        repeat = score.digest in state.digests
        if score.code and normal.content and not repeat:
            repeat = not self._add(score.code, normal.content)
            if len(state.products) >= _FEWEST:
                ratios[CONTENT] = self._sigmas(normal.content) / _LIMIT_SIGMAS
        shape = shape_of(score.width, score.height, repeat, normal.sides)
        state.digests = [*state.digests[1 - REPEAT_FRAMES :], score.digest]
        bits = sum(bool(flag) << bit for bit, flag in enumerate(shape))
        state.shapes = state.shapes[1 - REPEAT_FRAMES :] + bytes([bits])
        counts = self._counts(REPEAT_FRAMES)
        for name, usual in _tested(normal, ignore).items():
            ratios[name] = (counts[name] / REPEAT_FRAMES - usual) / getattr(normal.rises, name)
        return ratios

    def reshaped(self, normal: Population, ignore: Collection[str]) -> tuple[str, str] | None:
        """The change of shape that the very latest frames show, if any."""
        counts = self._counts(_LATEST)
        rise, name = max(
            (counts[name] / _LATEST - usual, name) for name, usual in _tested(normal, ignore).items()
        )
        return self.words(name, normal, _LATEST) if rise >= _LATEST_RISE else None

    def repeated(self, odd: Sequence[bool], normal: Population) -> tuple[str, str] | None:
        """If most of the odd ones among the latest frames are copies, their number is the news, not their look."""
        repeats = [
            bits & 1 for bits, is_odd in zip(self._state.shapes[::-1], odd[::-1], strict=False) if is_odd
        ]
        return self.words("repeat", normal, len(odd)) if 2 * sum(repeats) > len(repeats) else None

    def words(self, name: str, normal: Population, frames: int = REPEAT_FRAMES) -> tuple[str, str]:
        if name != CONTENT:
            (reason, what), last = _WORDS[name], min(frames, len(self._state.shapes))
            count, usual = self._counts(frames)[name], getattr(normal.shares, name)
            return reason, f"{count} of the last {last} frames {what}; {usual:.0%} is normal."
        assert normal.content and self._rows is not None
        change = self._rows[-_FEWEST:].mean(0)
        for turns, code in enumerate(normal.content.turned, 1):
            (turned,) = decode(bytes.fromhex(code))
            if change @ turned > _TURNED * np.linalg.norm(change) * np.linalg.norm(turned):
                return (
                    _ORIENTATION,
                    f"The pictures look {'upside down' if turns == 2 else 'turned on their side'}.",
                )
        return "new content", (
            f"Taken together, the last {len(self._rows)} pictures differ from the baseline's by "
            f"{self._sigmas(normal.content):.1f} σ in pretrained features."
        )

    def _counts(self, frames: int) -> dict[str, int]:
        bits = np.unpackbits(np.frombuffer(self._state.shapes[-frames:], np.uint8), bitorder="little")
        return dict(zip(Shape._fields, bits.reshape(-1, 8).sum(0).tolist(), strict=False))

    def _add(self, code: bytes, normal: Content) -> bool:
        """False for a copy of a picture that is in the window, which is left out."""
        state, new = self._state, decode(code)
        rows = new[:0] if self._rows is None else self._rows[1 - WINDOW :]
        products, square = (rows @ new[0]).astype(float), float(new[0] @ new[0])
        if any(products[at] > _SAME * sqrt(square * (rows[at] @ rows[at])) for at in products.argsort()[-1:]):
            return False
        products[-SESSION_FRAMES:] = 0
        most = _MOST_ALIKE * normal.square
        state.products = [*(state.products[1 - WINDOW :] + products.clip(-most, most)).tolist(), 0.0]
        state.codes, self._rows = (state.codes + code)[-WINDOW * len(code) :], np.concatenate([rows, new])
        return True

    def _sigmas(self, normal: Content) -> float:
        """The mean product of two frames estimates the squared shift of their centre: an MMD with a linear kernel.

        With no shift it is about χ². Its mean and variance allow for the error in the baseline's own centre, and for
        sessions. Wilson and Hilferty's cube root makes it about normal.
        """
        count, known = len(self._state.products), normal.frames
        pairs = (count - SESSION_FRAMES) * (count - SESSION_FRAMES - 1) / 2
        excess = sum(self._state.products) / pairs / normal.clumping - normal.square / known
        standard = excess / (normal.spread * sqrt(1 / pairs + 4 / (count * known) + 2 / known**2))
        standard /= normal.clumping**_SESSION_POWER
        variance = 2 / (9 * normal.freedom)
        return (cbrt(1 + standard * sqrt(2 / normal.freedom)) - 1 + variance) / sqrt(variance)


def _tested(normal: Population, ignore: Collection[str]) -> dict[str, float]:
    """The usual share of each shape that may not change."""
    return {"repeat": normal.shares.repeat} if "size" in ignore else normal.shares._asdict()
