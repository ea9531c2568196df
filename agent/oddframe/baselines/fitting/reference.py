"""Measures how far normal frames stray, which is all that the rules know of a baseline."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from oddframe.detectors.camera.signals import Look, are_independent
from oddframe.detectors.channels import COLUMN, MODEL_STATISTICS, SIGNALS, read
from oddframe.detectors.reference import Reference, Spread
from oddframe.imaging.prepared import Prepared
from oddframe.records import Score
from oddframe.rules.repeats import is_repeat

_CALIBRATION, _STRETCH = 10_000, 100


def measure_reference(
    frames: Sequence[Prepared], look: Look, held_out: Sequence[int], scores: Sequence[Score]
) -> Reference:
    """`scores` are those of `frames[held_out]`, which the model has not seen.

    The look is only medians and cannot memorise a frame, so its signals are taken from the whole period.
    """
    signals = look.signals(_stretches(frames))
    spreads = {name: Spread.of(signals[:, COLUMN[name]]) for name in SIGNALS}
    readings = np.array([read(score, None) for score in scores])[np.argsort(held_out)]
    for name in MODEL_STATISTICS:
        values = readings[:, COLUMN[name]]
        if np.isfinite(values).any():
            spreads[name] = Spread.of(values[np.isfinite(values)])
    sizes = {(frame.width, frame.height) for frame in frames}
    recent: list[int] = []
    runs = groupby(is_repeat(frame.digest, recent) for frame in frames)
    return Reference(
        spreads=spreads,
        independent=are_independent(frames, look),
        size=sizes.pop() if len(sizes) == 1 else None,
        longest_repeat=max((len(list(run)) for repeated, run in runs if repeated), default=0),
        frames=len(frames),
    )


def _stretches(frames: Sequence[Prepared]) -> list[Prepared]:
    """A bounded sample that keeps neighbours together."""
    if len(frames) <= _CALIBRATION:
        return list(frames)
    starts = np.linspace(0, len(frames) - _STRETCH, _CALIBRATION // _STRETCH).astype(int)
    return [frame for start in starts for frame in frames[start : start + _STRETCH]]
