"""Which pictures are copies of one another, and which are alike."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddframe.detectors.population import REPEAT_FRAMES, SAME_PICTURE, decode
from oddframe.records import Score

Places = NDArray[np.intp]
_BLOCK = 256
"""Frames whose products are taken at once."""
_MOST_GROUPS, _FEWEST_MEMBERS = 5, 3
_TRIES, _ROUNDS = 8, 10
_SKETCH = 8, 8


class Looks:
    def __init__(self, scores: Sequence[Score]) -> None:
        self._digests = np.array([score.digest for score in scores], np.int64)
        # Each baseline codes in a space of its own.
        main = [name for name, _ in Counter(each.baseline for each in scores if each.code).most_common(1)]
        codes = [score.code if score.baseline in main else None for score in scores]
        self.coded = np.array([bool(code) for code in codes])
        known = list(filter(None, codes))
        rows = decode(b"".join(known), len(known)) if known else np.zeros((0, 0), np.float32)
        self.codes = np.zeros((len(scores), rows.shape[1]), np.float32)
        self.codes[self.coded] = rows
        self._directions = _unit(self.codes)

    def same(self, these: Places | slice, those: Places | slice) -> NDArray[np.bool_]:
        """For each pair, whether it is one picture."""
        equal: NDArray[np.bool_] = self._digests[these, None] == self._digests[those]
        return equal | (self._directions[these] @ self._directions[those].T > SAME_PICTURE)

    def recent_copies(self, window: slice) -> Places:
        counts = []
        for start in range(window.start, window.stop, _BLOCK):
            first, end = max(start - REPEAT_FRAMES, window.start), min(start + _BLOCK, window.stop)
            lags = np.arange(start, end)[:, None] - np.arange(first, end)
            same = self.same(slice(start, end), slice(first, end))
            counts.append((same & (lags > 0) & (lags <= REPEAT_FRAMES)).sum(1))
        return np.concatenate(counts)

    def distinct(self, places: Places) -> Places:
        """The first of each picture's copies."""
        return places[~np.tril(self.same(places, places), -1).any(1)]


def sketch(picture: bytes) -> NDArray[np.float32]:
    """Its colours and their layout, for frames that have no pretrained features."""
    image = Image.open(io.BytesIO(picture), formats=("JPEG", "PNG"))
    image.draft("RGB", _SKETCH)
    return np.asarray(image.convert("RGB").resize(_SKETCH, Image.Resampling.BOX), np.float32).ravel()


def group(vectors: NDArray[Any]) -> list[Places]:
    """k-means on their directions, with the k of the best silhouette. The largest group and its centre come first."""
    rows, random = _unit(vectors), np.random.default_rng(0)
    best, best_score = np.zeros(len(rows), np.intp), 0.0
    for count in range(2, min(_MOST_GROUPS, len(rows) // _FEWEST_MEMBERS) + 1):
        for _ in range(_TRIES):
            centres = rows[random.choice(len(rows), count, replace=False)]
            for _ in range(_ROUNDS):
                labels = (rows @ centres.T).argmax(1)
                centres = _unit(np.eye(count, dtype=rows.dtype)[labels].T @ rows)
            if np.bincount(labels, minlength=count).min() < _FEWEST_MEMBERS:
                continue
            if (score := _silhouette(rows, labels)) > best_score:
                best, best_score = labels, score
    groups = sorted((np.flatnonzero(best == label) for label in np.unique(best)), key=len, reverse=True)
    return [places[np.argsort(-rows[places] @ rows[places].mean(0))] for places in groups]


def _silhouette(rows: NDArray[Any], labels: Places) -> float:
    """Rousseeuw's: how much nearer a picture is to its own group than to the next."""
    member = labels[:, None] == np.unique(labels)
    means = (1 - rows @ rows.T) @ member / (member.sum(0) - member)
    own, other = means[member], np.where(member, np.inf, means).min(1)
    return float(np.mean((other - own) / (np.maximum(own, other) + 1e-9)))


def _unit(rows: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9), np.float32)
