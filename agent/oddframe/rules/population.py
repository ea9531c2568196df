"""Tests of a source's latest frames as a crowd, which see what no single one of them shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from oddframe.detectors.population import REPEAT_FRAMES, Population, Shape, shape_of
from oddframe.records import Score
from oddframe.rules.content import Latest

CONTENT = "content"
WINDOW = 144
"""Frames in which a drift usually shows."""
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
    coded: int = 0
    """How many those are."""


class PopulationTest:
    def __init__(self, state: PopulationState) -> None:
        self._state = state
        self._latest = Latest(state.codes, state.coded)

    def follows(self, baseline: str) -> bool:
        """Whether its frames are of this baseline. If not, it starts afresh."""
        state = self._state
        if state.baseline == baseline:
            return True
        state.baseline, state.digests, state.shapes, state.codes, state.coded = baseline, [], b"", b"", 0
        self._latest = Latest()
        return False

    def step(self, score: Score, normal: Population, ignore: Collection[str]) -> dict[str, float]:
        """By test, how far it has come with this frame: 0 is normal, and 1 its limit."""
        state, ratios = self._state, {}
        repeat = score.digest in state.digests
        if score.code and normal.content and not repeat:
            repeat = not self._latest.add(score.code)
            state.codes, state.coded = self._latest.codes, self._latest.count
            if shift := self._latest.shift(normal.content):
                ratios[CONTENT] = shift.ratio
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
        shift = normal.content and self._latest.shift(normal.content)
        assert normal.content and shift
        if turns := self._latest.turns(normal.content):
            return (
                _ORIENTATION,
                f"The pictures look {'upside down' if turns == 2 else 'turned on their side'}.",
            )
        return "new content", (
            f"Taken together, the last {shift.frames} pictures differ from the baseline's by "
            f"{shift.sigmas:.1f} σ in pretrained features."
        )

    def _counts(self, frames: int) -> dict[str, int]:
        bits = np.unpackbits(np.frombuffer(self._state.shapes[-frames:], np.uint8), bitorder="little")
        return dict(zip(Shape._fields, bits.reshape(-1, 8).sum(0).tolist(), strict=False))


def _tested(normal: Population, ignore: Collection[str]) -> dict[str, float]:
    """The usual share of each shape that may not change."""
    return {"repeat": normal.shares.repeat} if "size" in ignore else normal.shares._asdict()
