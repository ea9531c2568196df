"""Fits the witnesses, and calibrates surprise on frames that neither they nor the model have seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.detectors.features.neighbours import Neighbours
from oddframe.detectors.layout.upright import Upright
from oddframe.detectors.likelihood.clusters import Clusters
from oddframe.detectors.likelihood.readings import Readings, channels_first
from oddframe.detectors.surprise import holdout
from oddframe.detectors.surprise.combination import Surprise
from oddframe.detectors.surprise.tail import Floats
from oddframe.detectors.surprise.witnesses import Witness, can_cross_fit, cross_fit
from oddframe.errors import FitError
from oddframe.imaging.prepared import Prepared

_FLOOR, _VIDEO_FLOOR = 0.03, 0.06
"""The least standard deviation of a statistic. A clip's own is too small for what its camera sees later."""
_FEWEST = 10
_NEIGHBOUR_FOLDS = 40
"""Without a fifth of the images the neighbours are further off, and surprise passes 2 half as often as it should."""


@dataclass(frozen=True)
class Calibration:
    witnesses: dict[str, Witness]
    surprise: Surprise
    rows: NDArray[np.intp]
    """The held-out frames that every witness judged."""
    readings: Readings
    held_out: Floats
    """Their surprise."""


def calibrate_surprise(
    frames: Sequence[Prepared],
    split: holdout.Split,
    readings: Readings,
    upright: Upright | None,
    features: Tensor | None,
    *,
    video: bool,
    seed: int,
) -> Calibration:
    """`split`, `readings` and `features` have a row for each of `frames`, which are in time order."""
    details = readings.detail[torch.from_numpy(readings.detailed)]
    if not (readings.scene.isfinite().all() and details.isfinite().all()):
        raise FitError("the trained model gives some of the images no finite score; try another seed")
    whole = np.ones(len(frames), bool) if features is None else features.isfinite().all(1).numpy()
    if not can_cross_fit(whole, split, _FEWEST):
        raise FitError("too few held-out images were scored to calibrate on; give a larger time budget")
    distinct = len({frame.digest for frame in frames}) / len(frames)
    worth = min(distinct, holdout.worth(readings.scene.numpy()) if video else 1.0)
    generator = torch.Generator().manual_seed(seed)

    def clusters(rows: Tensor) -> Clusters:
        return Clusters.fit(rows, max(worth * len(rows), 2), _VIDEO_FLOOR if video else _FLOOR, generator)

    witnesses: dict[str, Witness] = {}
    oddness: dict[str, Floats] = {}
    witnesses["scene"], oddness["scene"] = cross_fit(clusters, readings.scene, split)
    if can_cross_fit(readings.detailed & whole, split, _FEWEST):
        witnesses["detail"], oddness["detail"] = cross_fit(clusters, readings.detail, split)
    else:
        readings = Readings(readings.scene, torch.full_like(readings.detail, torch.nan))
    if upright:
        scenes = channels_first([frames[index].scene for index in np.flatnonzero(split.held).tolist()])
        witnesses["upright"], oddness["upright"] = upright, upright(scenes).double().numpy()
    if features is not None:
        fine = split if video else split._replace(folds=np.arange(len(frames)) % _NEIGHBOUR_FOLDS)
        witnesses["meaning"], oddness["meaning"] = cross_fit(Neighbours.fit, features, fine)
    surprise = Surprise.fit(oddness, video=video)
    rows = np.flatnonzero(split.held & whole)
    held_out = surprise(oddness)[whole[split.held]]
    return Calibration(witnesses, surprise, rows, Readings(*(view[rows] for view in readings)), held_out)
