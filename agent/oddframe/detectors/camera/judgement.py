"""One frame against a memory: how faulty it looks, why, and by how much."""

from math import log, nan
from typing import NamedTuple

import numpy as np

from oddframe.detectors.camera import network
from oddframe.detectors.camera.causes import CERTAIN, FAULTY, NAMES
from oddframe.detectors.camera.comparison import MEASURE, TINT, WARMTH, Profile
from oddframe.detectors.camera.light import detailed, is_blank
from oddframe.detectors.camera.memory import Judged
from oddframe.imaging.look import COLUMNS, ROWS, Cells, Floats, Look

_FAULTY_ODDS, _CERTAIN_ODDS = 2.0, 6.0
"""The network's log odds of a fault at which the channel `fault` is FAULTY and CERTAIN."""
_OF_THE_VIEW = [network.CLASSES.index(name) for name in ("covered", "moved", "corrupted", "unfamiliar")]
"""What cannot be told of a camera that moves."""
LIKE_A_NIGHT_MODE = ("cast", "noisy", "unfamiliar")
_LIKE_A_NIGHT_MODE = [network.CLASSES.index(name) for name in LIKE_A_NIGHT_MODE]
_FIRST_NIGHT_PRIOR = 0.01
"""How much less likely these are faults when a first night may be falling."""


class Judgement(NamedTuple):
    fault: float
    """NaN where the frame cannot tell."""
    cause: str = "healthy"
    amount: float = nan
    cells: Cells | None = None
    """Those that depart from the nearest look."""

    def channels(self) -> dict[str, float]:
        if np.isnan(self.fault):
            return {}
        shown = self.cause if self.fault >= FAULTY / 2 else "healthy"
        channels = {"fault": self.fault, "cause": NAMES.index(shown), "amount": self.amount}
        channels |= {"shift": 0.0, "covered": 0.0}
        if shown == "moved" and self.amount > 0:
            channels["shift"] = self.amount
        if shown == "covered" and self.cells is not None and self.cells.any():
            y, x = (np.argwhere(self.cells).mean(axis=0) + 0.5) / (ROWS, COLUMNS)
            channels |= {"covered": self.amount, "cover_x": float(x), "cover_y": float(y)}
        return channels


def flat(look: Look) -> Judgement:
    return Judgement(2 * CERTAIN, "flat", float(np.median(look.grey)))


def judge(
    weights: network.Weights,
    look: Look,
    frame: Profile,
    judged: Judged,
    *,
    fixed_view: bool,
    first_night: bool,
) -> Judgement:
    chances = network.probabilities(weights, judged.maps, judged.whole)
    if first_night:
        chances[_LIKE_A_NIGHT_MODE] *= _FIRST_NIGHT_PRIOR
    if not fixed_view:
        chances[0] += chances[_OF_THE_VIEW].sum()
        chances[_OF_THE_VIEW] = 0
    odds = log(chances[1:].sum() + 1e-9) - log(chances[0] + 1e-9)
    fault = max(FAULTY + (CERTAIN - FAULTY) * (odds - _FAULTY_ODDS) / (_CERTAIN_ODDS - _FAULTY_ODDS), 0.0)
    if fault >= FAULTY and is_blank(frame):
        return flat(look)
    cause = network.CLASSES[1 + chances[1:].argmax()]
    if fixed_view and (judged.comparison.flipped or (judged.comparison.slid and fault < FAULTY)):
        fault, cause = max(fault, FAULTY), "moved"
    return Judgement(fault, cause, _amount(cause, frame, judged), judged.departing)


def _amount(cause: str, frame: Profile, judged: Judged) -> float:
    change: Floats = frame.cells - judged.nearest.cells
    if cause == "blurred":
        where = detailed(judged.nearest) | is_blank(judged.nearest)
        return float(
            2 ** min(np.median(change[MEASURE[name]][where]) for name in ("fine", "across_256", "down_256"))
        )
    if cause == "noisy":
        return float(2 ** max(np.median(change[MEASURE[name]]) for name in ("grain", "fine")))
    if cause == "cast":
        return float(2 ** np.hypot(change[WARMTH], change[TINT]).mean() - 1)
    if cause == "covered":
        return float(judged.departing.mean())
    return judged.comparison.shift or nan if cause == "moved" else nan
