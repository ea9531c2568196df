"""The numbers that rules read from a frame."""

from math import nan

import numpy as np
from numpy.typing import NDArray

from oddframe.records import Score

# Frames are stored with these by position: add to the end, never reorder.
SIGNALS = (
    "range",  # grey levels between the darkest and the brightest twentieth of the scene
    "brightness",  # this and the next four: log2 of the ratio to normal
    "contrast",
    "saturation",
    "sharpness",
    "blockiness",
    "noise",  # grey levels added to the smooth parts
    "warmth",  # red against blue, as a share of the brightness
    "tint",  # green against magenta, likewise
    # The rest need a fixed view, and are 0 without one.
    "colour",  # how far the colours are from the background's, place by place
    "shift",  # how far the view has slid, turned or zoomed, as a share of its side
    "flipped",  # how much better a mirrored or upturned background fits, from 0 to 1
    "changed",  # the share of the view that no longer matches the background
    "intact",  # the share of the background's landmarks that are still exactly in place
    "palette",  # how far the colours are from the background's, wherever they are
    "covered",  # the share of the view that something plain hides
    "blocked",  # the share that anything large and in one piece hides
    "cover_x",  # the middle of the hidden part, from 0 to 1
    "cover_y",
    "cover_print",  # a projection of the hidden part's pattern, which stays the same while the pattern does
)
MODEL_STATISTICS = ("surprise", "nll", "complexity", "s", "detail_nll", "detail_complexity", "detail_s")
CHANNELS = (*SIGNALS, *MODEL_STATISTICS, "resized")
COLUMN = {name: column for column, name in enumerate(CHANNELS)}

Reading = NDArray[np.float64]
"""One value for each of `CHANNELS`; NaN where the frame has no detail view."""


def read(score: Score, usual_size: tuple[int, int] | None) -> Reading:
    scene, detail = score.scene, score.detail
    length = scene.complexity
    detail_nll, detail_length = (detail.nll, detail.complexity) if detail else (nan, nan)
    resized = usual_size is not None and usual_size != (score.width, score.height)
    reading = np.empty(len(CHANNELS))
    reading[: len(SIGNALS)] = score.signals
    reading[len(SIGNALS) :] = (
        *(score.surprise, scene.nll, length, scene.nll - length),
        *(detail_nll, detail_length, detail_nll - detail_length),
        resized,
    )
    return reading
