"""Whether the latest pictures resemble each other more than they do the baseline's: a maximum mean discrepancy."""

from math import cbrt, comb, inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddframe.detectors.population import (
    SAME_PICTURE,
    SESSION_FRAMES,
    Content,
    clumping,
    decode,
    likeness,
    weights_and_pulls,
)

_WINDOWS = {64: 5.5, 84: 5.25, 112: 5.0, 148: 4.75, 200: 4.75, 288: 4.75}
"""By frames, the limit in σ. A gross change shows soonest in a short window, and a slight one only in a long one.
Short ones get more tries. The chances that a normal variable passes each limit add up to 3.4 in a million."""
_FEWEST, _MOST = min(_WINDOWS), max(_WINDOWS)
_PLAIN_SIGMAS = 2.0
"""Up to here a window is not searched for sessions, which is the costly part."""
_REST_SIGMAS = 2.5
"""What a window must still show without the session that adds most: one, with a few chance look-alikes, is no drift."""
_TURNED_FRAMES, _TURNED = 48, 0.5
"""The latest frames are taken for turned if their mean has this cosine with that of turned normal frames."""

_LAGS = np.arange(_MOST) - np.arange(_MOST)[:, None]
_LATER = (_LAGS > SESSION_FRAMES).astype(np.float32)
"""The pairs that count. One user's pictures are alike, and that is no drift."""
_PAIRED = _LATER + _LATER.T


class Shift(NamedTuple):
    ratio: float
    """To its window's limit."""
    sigmas: float
    frames: int


class Latest:
    """The codes of a source's latest pictures, without copies."""

    def __init__(self, codes: bytes = b"", count: int = 0) -> None:
        self.codes, self.count = b"", 0
        if count:
            self._begin(codes, count)

    def _begin(self, codes: bytes, count: int) -> None:
        self.codes, self.count = codes, count
        self._rows, self._tails = decode(codes, count), weights_and_pulls(codes, count)
        self._lengths = _lengths(self._rows)
        cosines = self._rows @ self._rows.T / (self._lengths[:, None] * self._lengths)
        self._excess = _excess(cosines, self._tails, self._tails) * _LATER[:count, :count]

    def add(self, code: bytes) -> bool:
        """False for a copy of one that it has, which is left out."""
        if not self.count:
            self._begin(code, 1)
            return True
        row, tail, kept = decode(code), weights_and_pulls(code), slice(1 - _MOST, None)
        cosines = self._rows[kept] @ row.T / (self._lengths[kept, None] * _lengths(row))
        if cosines.max() > SAME_PICTURE:
            return False
        self.count = count = len(cosines) + 1
        excess = np.zeros((count, count), np.float32)
        excess[:-1, :-1] = self._excess[kept, kept]
        excess[:-1, -1] = _excess(cosines, self._tails[:, kept], tail)[:, 0] * _LATER[: count - 1, count - 1]
        self.codes, self._excess = (self.codes + code)[-count * len(code) :], excess
        self._rows, self._tails = np.vstack([self._rows[kept], row]), np.hstack([self._tails[:, kept], tail])
        self._lengths = np.hstack([self._lengths[kept], _lengths(row)])
        return True

    def shift(self, normal: Content) -> Shift | None:
        """In the window where it is plainest. None while there are too few pictures."""
        if self.count < _FEWEST:
            return None
        totals, best = self._excess.sum(1)[::-1].cumsum().tolist(), Shift(-inf, 0, 0)
        plain = {
            frames: _sigmas(totals[frames - 1], _pairs(frames), frames, normal.clumping, normal)
            for frames in _WINDOWS
            if frames <= self.count
        }
        for ratio, frames in sorted(((plain[each] / _WINDOWS[each], each) for each in plain), reverse=True):
            if ratio > best.ratio:
                searched = plain[frames] > _PLAIN_SIGMAS
                best = max(
                    best,
                    self._despite_sessions(frames, normal)
                    if searched
                    else Shift(ratio, plain[frames], frames),
                )
        return best

    def turns(self, normal: Content) -> int:
        """By how many quarters the very latest pictures look turned."""
        change = self._rows[-_TURNED_FRAMES:].mean(0, keepdims=True)
        turned = decode(bytes.fromhex("".join(normal.turned)), len(normal.turned))
        cosines = turned @ change[0] / (_lengths(turned) * _lengths(change))
        return int(cosines.argmax()) + 1 if cosines.max() > _TURNED else 0

    def _despite_sessions(self, frames: int, normal: Content) -> Shift:
        """The pictures of a session are all like the same others, so they say less than their number suggests."""
        paired = _PAIRED[self.count - frames : self.count, : self.count]
        rows = self._excess[-frames:] + self._excess[:, -frames:].T
        clumped = max(clumping((rows - rows.sum(0) / paired.sum(0).clip(1)) * paired), normal.clumping)
        own, counts = rows[:, -frames:].sum(1), paired[:, -frames:].sum(1)
        total, pairs = float(own.sum()) / 2, _pairs(frames)
        sessions, sizes = (np.convolve(each, np.ones(SESSION_FRAMES), "valid") for each in (own, counts))
        most = sessions.argmax()
        sigmas = _sigmas(total, pairs, frames, clumped, normal)
        rest = _sigmas(
            total - sessions[most], pairs - sizes[most], frames - SESSION_FRAMES, normal.clumping, normal
        )
        return Shift(min(sigmas / _WINDOWS[frames], rest / _REST_SIGMAS), sigmas, frames)


def _pairs(frames: int) -> int:
    return comb(frames - SESSION_FRAMES, 2)


def _lengths(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.square(rows).sum(1)) + 1e-6)


def _excess(
    cosines: NDArray[np.float32], these: NDArray[np.float32], those: NDArray[np.float32]
) -> NDArray[np.float32]:
    """How much more alike each pair is than its two pictures' likeness to the baseline's explains."""
    excess = likeness(cosines, these[0], those[0]) - (these[1][:, None] + those[1])
    return np.asarray(excess * (these[0][:, None] * those[0] > 0))


def _sigmas(total: float, pairs: float, frames: int, clumped: float, normal: Content) -> float:
    """With no shift, the mean excess is about a centred χ², which Wilson and Hilferty's cube root makes normal.

    Its variance allows for the error in the pulls, since a baseline has only so many pictures.
    """
    known, worth = normal.frames / normal.clumping, pairs / clumped**2
    deviation = normal.excess_spread * sqrt(1 / worth + 4 * clumped / (frames * known) + 2 / known**2)
    # Sessions among the baseline's own pictures also bias the pulls.
    deviation *= sqrt(normal.clumping)
    skew = normal.crowd_skew + normal.pair_skew / sqrt(worth)
    return 6 / skew * (cbrt(1 + skew / 2 * total / pairs / deviation) - 1) + skew / 6
