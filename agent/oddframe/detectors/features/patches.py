"""How far a part's worst places are from anything seen on good parts, after PatchCore (Roth et al. 2022)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from oddframe.detectors.base import Arrays, Batch, Detector, Output, Training, arrays
from oddframe.detectors.features.backbone import Embedder, embed_for_fit, embedder, large_views
from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.surprise.combination import Term
from oddframe.imaging.prepared import SIDE, Prepared
from oddframe_models.inference import Runner

_MOST_IMAGES = 800
_KEPT_PATCHES = 3000
_SKETCH = 32
"""The patches to keep are chosen in a random projection to so many features."""
_WORST_PLACES = 4
"""Of 196."""
_CALM = 0.998
"""The share of a good part's places that stay dark in its map."""
_FENCE = 3.0
"""A line's first parts include some bad ones, which must not set the scale. They lie beyond the 80th percentile by
more than so many times its distance from the median."""
_AT_ONCE = 16


class Patches(Detector):
    term = Term("patches", 0.12)
    threaded = pretrained = True
    _embed: Embedder
    _bank: Tensor
    _calm: Tensor
    _held_out: NDArray[np.float64]

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        if training.backbone is None or not embedder(training.backbone, training.device).has_patches:
            return None
        self, frames = cls(), training.frames
        self._embed = embedder(training.backbone, training.device)
        order = np.random.default_rng(training.seed).permutation(len(frames))
        wanted = order[[frames[index].large is not None for index in order]][:_MOST_IMAGES]
        known, patches = embed_for_fit(self._embed.patches, training, wanted)
        held = torch.from_numpy(training.split.held[known])
        self._bank = _coreset(patches[~held].flatten(0, 1), training.generator).half().float()
        distances = self._distances(patches[held])
        oddness = _oddness(distances)
        middle, high = np.quantile(oddness, (0.5, 0.8))
        good = oddness <= high + _FENCE * (high - middle)
        self._calm = distances[torch.from_numpy(good)].quantile(_CALM) + 1e-6
        self._held_out = np.full(len(frames), np.nan)
        self._held_out[known[held.numpy()]] = np.where(good, oddness, np.nan)
        training.complete &= np.isin(np.arange(len(frames)), known)
        return self

    def calibrate(self, training: Training, batch: Batch) -> Output:
        return Output(oddness=self._held_out[training.judged[training.split.held[training.judged]]])

    def score(self, batch: Batch) -> Output:
        places, distances = self._measure(batch.frames)
        oddness = np.full(len(batch.frames), np.nan)
        if places:
            oddness[places] = _oddness(distances)
        return Output(oddness=oddness, codes=dict.fromkeys(places, b""))

    def map(self, frames: Sequence[Prepared], runner: Runner) -> NDArray[np.uint8]:
        """0 as far as good parts go, and 255 from twice as far."""
        (places, distances), maps = self._measure(frames), np.zeros((len(frames), SIDE, SIDE), np.uint8)
        if places:
            side = round(distances.shape[1] ** 0.5)
            smooth = functional.interpolate(distances.view(-1, 1, side, side), SIDE, mode="bilinear")[:, 0]
            maps[places] = (smooth / self._calm - 1).clamp(0, 1).mul(255).round().byte().numpy()
        return maps

    def strays(self, frame: Prepared) -> tuple[NDArray[np.float32], NDArray[np.float32], float]:
        """The patches that lie further from the bank than good parts' do, their distances, and that limit."""
        patches = self._embed.patches(large_views([frame])[1])
        (distances,) = self._distances(patches)
        odd = distances > self._calm
        return patches[0, odd].numpy(), distances[odd].numpy(), float(self._calm)

    def _measure(self, frames: Sequence[Prepared]) -> tuple[list[int], Tensor]:
        places, views = large_views(frames)
        some = (views[start : start + _AT_ONCE] for start in range(0, len(views), _AT_ONCE))
        distances = [self._distances(self._embed.patches(each)) for each in some]
        return places, torch.cat(distances or [torch.empty(0)])

    def _distances(self, patches: Tensor) -> Tensor:
        """(images, places): one less the cosine to the nearest patch that was kept."""
        return torch.stack([1 - (image @ self._bank.T).amax(1) for image in patches])

    def save(self) -> Arrays:
        return arrays({"bank": self._bank.half(), "calm": self._calm})

    @classmethod
    def load(cls, saved: Arrays, backbone: Backbone | None, device: torch.device) -> Self:
        self = cls()
        self._embed = embedder(backbone, device)
        self._bank, self._calm = torch.tensor(saved["bank"]).float(), torch.tensor(saved["calm"])
        return self


def _oddness(distances: Tensor) -> NDArray[np.float64]:
    return distances.topk(_WORST_PLACES).values.mean(1).clamp(min=1e-4).log().double().numpy()


def _coreset(patches: Tensor, generator: torch.Generator) -> Tensor:
    """Each patch that is kept is the furthest from those before it."""
    sketch = patches @ torch.randn(patches.shape[1], _SKETCH, generator=generator)
    squares, nearest, kept = sketch.square().sum(1), torch.full((len(patches),), torch.inf), [0]
    while len(kept) < min(_KEPT_PATCHES, len(patches)):
        last = kept[-1]
        nearest = torch.minimum(nearest, torch.addmv(squares + squares[last], sketch, sketch[last], alpha=-2))
        kept.append(int(nearest.numpy().argmax()))
    return patches[kept]
