"""How the rules see an upload or a part that is like those which a person has marked fine."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddframe.detectors.channels import SAME
from oddframe.detectors.population import decode, encode
from oddframe.records import Observation, ViewScore
from oddframe.rules.limits import Limits


def as_typical(frame: Observation, limits: Callable[[str], Limits]) -> Observation:
    """Such a frame is given its baseline's medians. Were it left out, the few that are not recognised would be all
    that the rules saw of a source which sends nothing else.
    """
    score = frame.score
    if not (score and "fine" in score.channels):
        return frame
    reference = limits(score.baseline).reference
    if not reference.independent:
        return frame

    def view(prefix: str) -> ViewScore:
        length = reference.at(prefix + "complexity")
        return ViewScore(length + reference.at(prefix + "s"), {"png": length})

    channels = {name: reference.at(name) for name in score.channels if name in reference.spreads}
    # A square of the usual size has none of the shapes whose share is tested.
    side = round(np.sqrt(np.prod(reference.population.sides))) if reference.population else score.width
    width, height = reference.size or (side, side)
    typical = replace(
        score,
        scene=view(""),
        detail=view("detail_") if score.detail and "detail_s" in reference.spreads else None,
        surprise=reference.at("surprise"),
        channels=channels,
        width=width,
        height=height,
        # Copies of a picture that was itself marked, such as a placeholder, are no duplicates.
        digest=frame.frame_id if score.channels["fine"] == SAME else score.digest,
        code=score.code and encode(0 * decode(score.code))[0],
    )
    return replace(frame, score=typical, channels=channels)
