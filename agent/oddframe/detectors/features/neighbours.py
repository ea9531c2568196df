"""How far an image's pretrained features are from those of the nearest normal images."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from oddframe.detectors.base import Arrays, Batch, Detector, Output, Training, arrays
from oddframe.detectors.features.backbone import FEWEST_IMAGES, Embedder, embed_for_fit, embedder, large_views
from oddframe.detectors.features.crowd import Crowd
from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.surprise.combination import Term
from oddframe.detectors.surprise.holdout import cross_fit

MOST_IMAGES = 2500
"""Whose features a baseline keeps."""
_TURNED_IMAGES = 32
_FOLDS = 40
"""Without a fifth of the images the neighbours are further off, and surprise passes 2 half as often as it should."""
_NEAREST = 10
_SOFTNESS = 0.3
"""Of a feature's length. A fixed camera's frames all lie near their centre, where a direction is only noise."""


class Neighbours(Detector):
    term = Term("features", 0.05, (0.08, 0.3))
    threaded = pretrained = True
    _embed: Embedder
    _features: Tensor
    _index: _Index
    _crowd: Crowd | None = None

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if training.backbone is None:
            return None
        self, frames = cls(), training.frames
        self._embed = embedder(training.backbone, training.device)
        if training.kind == "parts" and self._embed.has_patches:
            return None
        known, features = embed_for_fit(self._embed, training, training.judged[:MOST_IMAGES])
        self._features = features.new_full((len(frames), features.shape[1]), torch.nan)
        self._features[known] = features
        training.complete &= self._features.isfinite().all(1).numpy()
        distinct = sorted({frames[index].digest: index for index in known.tolist()}.values())
        if not training.sequential and len(distinct) >= FEWEST_IMAGES:
            _, views = large_views([frames[index] for index in known[:_TURNED_IMAGES]])
            turned = [self._embed([np.rot90(view, turns) for view in views]) for turns in (1, 2, 3)]
            self._crowd, training.content = Crowd.fit(self._features[distinct], turned)
        return self

    def calibrate(self, training: Training, batch: Batch) -> Output:
        split = training.split.of(training.judged)
        if not training.sequential:
            split = split._replace(folds=np.arange(len(batch.frames)) % _FOLDS)
        self._index, oddness = cross_fit(_Index.fit, _Index.distance, self._features[training.judged], split)
        return Output(oddness=oddness)

    def score(self, batch: Batch) -> Output:
        (places, views), oddness = large_views(batch.frames), np.full(len(batch.frames), np.nan)
        if not views:
            return Output(oddness=oddness)
        features = self._embed(views)
        oddness[places] = self._index.distance(features).numpy()
        codes = self._crowd.codes(features) if self._crowd else [b""] * len(places)
        return Output(oddness=oddness, codes=dict(zip(places, codes, strict=True)))

    def save(self) -> Arrays:
        return arrays(self._index._asdict() | (self._crowd._asdict() if self._crowd else {}))

    @classmethod
    def load(cls, saved: Arrays, backbone: Backbone | None, device: torch.device) -> Self:
        self = cls()
        self._embed = embedder(backbone, device)
        self._index = _Index(*(torch.tensor(saved[name]) for name in _Index._fields))
        if "matrix" in saved:
            self._crowd = Crowd(*(torch.tensor(saved[name]) for name in Crowd._fields))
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
