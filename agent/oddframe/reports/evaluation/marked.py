"""Marked frames as sets to evaluate on, with the scores that the agent gave them."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from oddframe.reports.evaluation.statistics import ScoredSet
from oddframe.store import marks, picture_search, pictures, sources

_SCORES = ("surprise", "s", "detail_s", "nll", "complexity")


def marked_sets(connection: sa.Connection, source: str | None, baseline: str | None) -> dict[str, ScoredSet]:
    """By label. A frame that was excused is left out, since its surprise was capped."""
    source_id = None if source is None else sources.named(connection, source).id
    scored = [
        mark
        for mark, _ in marks.listing(connection, source_id=source_id)
        if mark.baseline and baseline in (None, mark.baseline) and "fine" not in mark.channels
    ]
    # Only a report shows pictures, and it needs a baseline.
    kept, sets = picture_search.having(connection, [mark.frame_id for mark in scored if baseline]), {}
    for label in {mark.label for mark in scored}:
        own = sorted((mark for mark in scored if mark.label == label), key=lambda mark: mark.event_time)
        frames = [mark.frame_id for mark in own]
        images = [
            (f"frame {each}", (each in kept and pictures.image(connection, each)) or b"") for each in frames
        ]
        names = [name for name in _SCORES if all(name in mark.channels for mark in own)]
        scores = {name: np.array([mark.channels[name] for mark in own]) for name in names}
        sets[str(label)] = ScoredSet(f"marked {label}", images, scores)
    return sets


def joined(sets: Sequence[ScoredSet]) -> ScoredSet:
    """With the scores that they all have."""
    names = [name for name in sets[0].scores if all(name in each.scores for each in sets)]
    return ScoredSet(
        ", ".join(each.name for each in sets),
        [image for each in sets for image in each.images],
        {name: np.concatenate([each.scores[name] for each in sets]) for name in names},
    )
