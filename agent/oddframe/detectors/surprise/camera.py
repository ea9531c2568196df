"""A camera's surprise under a baseline that it learnt by itself.

The model knows only the looks that it was fitted on, so each new kind of light surprises it. The memory knows them
all, and has the larger say: a frame that it finds healthy stays under 2, unless the camera's light is fixed.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import tanh

from oddframe.detectors.camera.causes import FAULTY, FIXED
from oddframe.records import Score

_CALM = 1.95
"""The most that the model alone can give."""
_PER_FAULT = 2.0
_MODEL_SHARE, _MOST_OF_MODEL = 0.2, 10.0
"""Of the model's own surprise, this share is added for a faulty frame, up to so much of it."""


def joined(score: Score, channels: Mapping[str, float]) -> Score:
    if "frozen" not in channels and "fault" not in channels:
        return score
    model, fault = score.surprise, channels.get("fault", 0.0)
    if channels.get("frozen"):
        fault = max(fault, FAULTY)
    weight = min(max(2 * fault / FAULTY - 1, 0), 1)
    calm = model if channels.get("light") == FIXED else _CALM * tanh(model / _CALM)
    return replace(
        score, surprise=calm + weight * (_PER_FAULT * fault + _MODEL_SHARE * min(model, _MOST_OF_MODEL))
    )
