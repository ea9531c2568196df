"""Which pretrained network a fit uses."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import torch

from oddframe.detectors.features import backbone
from oddframe.detectors.features.pinned import Backbone
from oddframe.errors import BackboneError, FitError
from oddframe.imaging.prepared import Prepared
from oddframe.kinds import KINDS, Kind

_LEAST_SIDE = 64
"""Pixels. A small network makes little of smaller images, and would cost many times as much as all the rest."""


class Choice(NamedTuple):
    backbone: Backbone | None = None
    problem: str | None = None
    """Why the default cannot be used."""


def is_large_enough(frames: Sequence[Prepared]) -> bool:
    return median(min(frame.width, frame.height) for frame in frames) >= _LEAST_SIDE


def default_backbone(kind: Kind, frames: Sequence[Prepared]) -> str | None:
    return KINDS[kind].backbone if is_large_enough(frames) else None


def choose(
    frames: Sequence[Prepared],
    named: str | None,
    default: str | None,
    device: torch.device,
    report: backbone.Report,
) -> Choice:
    """A backbone that was asked for by name must work. Without the default one, the fit goes on with pixels."""
    if not (name := named or default):
        return Choice()
    if len(backbone.large_views(frames)[0]) < backbone.FEWEST_IMAGES:
        if named:
            raise FitError(f"pretrained features need {backbone.FEWEST_IMAGES} frames that have a large view")
        return Choice(problem="its first frames were taken for a camera's, and kept too small for features")
    try:
        backbone.embedder(pinned := backbone.pin(name, report), device)
    except BackboneError as error:
        if named:
            raise
        return Choice(problem=str(error))
    return Choice(pinned)
