"""How far an image's pretrained features are from those of the nearest normal images."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from oddframe.detectors.base import Arrays, Batch, Detector, Output, Training, arrays
from oddframe.detectors.features.backbone import Embedder, embedder, large_views
from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.surprise.combination import Term
from oddframe.detectors.surprise.holdout import cross_fit

FEWEST_IMAGES, MOST_IMAGES = 60, 2500
"""Whose features a baseline keeps."""
_BUDGET_SHARE, _AT_ONCE = 0.6, 20
_FOLDS = 40
"""Without a fifth of the images the neighbours are further off, and surprise passes 2 half as often as it should."""
_NEAREST = 10
_SOFTNESS = 0.3
"""Of a feature's length. A fixed camera's frames all lie near their centre, where a direction is only noise."""


class Neighbours(Detector):
    term = Term("features", 0.05, (0.08, 0.3))
    threaded = True
    _embed: Embedder
    _features: Tensor
    _index: _Index

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if training.backbone is None:
            return None
        self, frames, budget = cls(), training.frames, training.budget.part(_BUDGET_SHARE)
        self._embed = embedder(training.backbone, training.device)
        count = np.clip(sum(frame.large is not None for frame in frames), FEWEST_IMAGES, MOST_IMAGES)
        views, parts = large_views([frames[index] for index in training.judged[:count]]), []
        for start in range(0, len(views), _AT_ONCE):
            if start >= FEWEST_IMAGES and not budget.left:
                break
            training.report("pretrained features", start / len(views))
            parts.append(self._embed(views[start : start + _AT_ONCE]))
        known = torch.cat(parts)
        self._features = known.new_full((len(frames), known.shape[1]), torch.nan)
        self._features[training.judged[: len(known)]] = known
        training.complete &= self._features.isfinite().all(1).numpy()
        return self

    def calibrate(self, training: Training, batch: Batch) -> Output:
        split = training.split.of(training.judged)
        if not training.sequential:
            split = split._replace(folds=np.arange(len(batch.frames)) % _FOLDS)
        self._index, oddness = cross_fit(_Index.fit, _Index.distance, self._features[training.judged], split)
        return Output(oddness=oddness)

    def score(self, batch: Batch) -> Output:
        features = self._embed(large_views(batch.frames))
        return Output(oddness=self._index.distance(features).double().numpy())

    def save(self) -> Arrays:
        return arrays(self._index._asdict())

    @classmethod
    def load(cls, saved: Arrays, backbone: Backbone | None, device: torch.device) -> Self:
        self = cls()
        self._embed = embedder(backbone, device)
        self._index = _Index(*(torch.tensor(saved[name]) for name in _Index._fields))
        return self


class _Index(NamedTuple):
    """Compares directions from the normal images' centre, which tell kinds apart better than positions do."""

    centre: Tensor
    softness: Tensor
    directions: Tensor

    @classmethod
    def fit(cls, features: Tensor) -> _Index:
        centre, softness = features.mean(0), _SOFTNESS * features.norm(dim=1).mean() + 1e-6
        return cls(centre, softness, _directions(features - centre, softness))

    def distance(self, features: Tensor) -> Tensor:
        """About one less the cosine."""
        distances = torch.cdist(_directions(features - self.centre, self.softness), self.directions)
        return distances.topk(_NEAREST, largest=False).values.square().mean(1) / 2


def _directions(offsets: Tensor, softness: Tensor) -> Tensor:
    return offsets / (offsets.square().sum(1, keepdim=True) + softness.square()).sqrt()
