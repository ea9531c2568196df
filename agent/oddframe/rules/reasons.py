"""Says in words what is wrong with some frames."""

from collections.abc import Collection, Sequence

import numpy as np

from oddframe.config.rules import Drift
from oddframe.records import Score
from oddframe.rules.limits import SIDES, Yardstick
from oddframe.rules.norms import Norms
from oddframe.rules.signals import CHANNELS, Reading, read

UNFAMILIAR = "unfamiliar content"
_DEFAULT = Drift()


def explain(scores: Sequence[Score], norms: Norms) -> tuple[str, str]:
    """A short reason, and a sentence with the figures behind it."""
    readings = np.array([read(score, norms.size) for score in scores])
    return diagnose(readings, scores[-1], Yardstick(norms))


def diagnose(
    readings: Reading, latest: Score, yardstick: Yardstick, known: Collection[str] = ()
) -> tuple[str, str]:
    """Explains the median of some readings, as if the channels in `known` were normal.

    One fault moves many signals: a cover also darkens the picture and takes its detail away. So causes are
    tried in an order in which each comes before those that it can mimic.
    """
    norms = yardstick.norms
    median = np.sort(readings.astype(float), axis=0)[len(readings) // 2]
    value = dict(zip(CHANNELS, median.tolist(), strict=True))
    ratios = np.nan_to_num(yardstick.tests(_DEFAULT).ratios(median))
    over = {side: 0.0 if side[0] in known else ratio for side, ratio in zip(SIDES, ratios, strict=False)}

    if over["resized", +1] > 1 and norms.size:
        was = "×".join(map(str, norms.size))
        return "resolution changed", f"Frames are {latest.width}×{latest.height}; the baseline's were {was}."
    if value["range"] < yardstick.flat_range and value["noise"] < 10:
        usual = norms.spreads["range"].at(0.5)
        return "flat", f"The picture spans {value['range']:.0f} grey levels; {usual:.0f} is normal."
    if over["shift", +1] > 1:
        return "moved", f"The view has moved by about {value['shift']:.1%} of its size."
    if over["covered", +1] > 1:
        return "partly covered", f"{value['covered']:.0%} of the view is hidden."
    causes = {
        "blurred": over["sharpness", -1],
        "noisy": over["noise", +1],
        "darker": over["brightness", -1],
        "brighter": over["brightness", +1],
        "colour changed": over["colour", +1],
        "recompressed": over["blockiness", +1],
    }
    reason = max(causes, key=causes.__getitem__)
    return (reason if causes[reason] > 0.7 else UNFAMILIAR), f"Surprise is {value['surprise']:.1f}."
