"""A case from two sets of image files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from math import ceil

import numpy as np

from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.fitting.frames import Progress
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.settings import Settings
from oddframe.errors import ImageError, InputError
from oddframe.imaging.inputs import Found
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepare import prepare
from oddframe.imaging.thumbnail import thumbnail
from oddframe.records import Score
from oddframe.reports.changes.case import MOST_FRAMES, SAMPLED, Case, Scored, Window
from oddframe.store.windows import RUN
from oddframe.text import printable

_LEARNT_SHARE = 2 / 3
"""The most of the earlier images that a baseline takes. The rest stand for them, as it has not seen those."""
_FEWEST_TO_LEARN = ceil(MIN_IMAGES / _LEARNT_SHARE)
_MOST_PICTURES = 2000
"""Of a window, to choose from."""

Named = tuple[str, Sequence[Found]]


def of_folders(
    before: Named,
    after: Named,
    baseline: Baseline | None,
    settings: Settings,
    device: str,
    progress: Progress,
) -> Case:
    """Without a baseline, one is learnt from a part of `before`."""
    notes = []
    if baseline is None:
        baseline, unseen = _learn(before, settings, device, progress)
        notes.append(
            f"A baseline was learnt from {len(before[1]) - len(unseen):,} other images of {before[0]}."
        )
        if problem := baseline.summary.without_features:
            notes.append(f"It has no pretrained features, and goes by pixels alone: {problem}.")
        before = before[0], unseen
    notes += [
        SAMPLED.format(name)
        for name, side in (("before", before), ("after", after))
        if len(side[1]) > MOST_FRAMES
    ]
    before, after = ((origin, _sample(found)) for origin, found in (before, after))
    scorer, images = Scorer(baseline, device), [*before[1], *after[1]]
    outcomes = []
    with Pool(settings.images) as pool:
        for outcome in score_images((image for _, image in images), scorer, pool, reasons=True):
            outcomes.append(outcome)
            progress("scoring", len(outcomes) / len(images))
    windows = []
    for origin, places in (
        (before[0], range(len(before[1]))),
        (after[0], range(len(before[1]), len(images))),
    ):
        frames = [
            Scored(at, images[at][0], score) for at in places if isinstance(score := outcomes[at], Score)
        ]
        if failed := [
            f"{images[at][0]}: {outcomes[at]}" for at in places if isinstance(outcomes[at], ImageError)
        ]:
            if not frames:
                raise InputError(printable(f"no image of {origin} can be scored; the first is {failed[0]}"))
            notes.append(
                f"Left out {len(failed):,} of the {len(places):,} images of {origin}, such as {failed[0]}."
            )
        windows.append(Window(frames, _showable(frames), origin))
    how, limits = baseline.preprocessing, scorer.limits

    def drawn(draw: Callable[[int], bytes]) -> Callable[[Scored], bytes | None]:
        @cache
        def once(key: int) -> bytes | None:
            # The file may have gone since it was scored.
            with suppress(ImageError):
                return draw(key)
            return None

        return lambda frame: once(frame.key)

    return Case(
        f"From {before[0]} to {after[0]}",
        windows[0],
        windows[1],
        limits,
        drawn(lambda key: thumbnail(images[key][1], settings.images, how.mask)),
        drawn(lambda key: scorer.heat([prepare(images[key][1], how, settings.images)])[0].tobytes()),
        notes=notes,
    )


def _learn(
    before: Named, settings: Settings, device: str, progress: Progress
) -> tuple[Baseline, list[Found]]:
    (origin, found), learn = before, settings.learn
    if len(found) < _FEWEST_TO_LEARN:
        raise InputError(
            f"{origin} has {len(found)} images, and learning what is normal from it takes {_FEWEST_TO_LEARN}; "
            "give more, or a --baseline"
        )
    count = min(learn.frames, round(_LEARNT_SHARE * len(found)))
    chosen = dict.fromkeys(np.linspace(0, len(found) - 1, count).round().astype(int).tolist())
    baseline = fit_images(
        [found[place][1] for place in chosen],
        settings.images,
        time_budget=learn.time_budget,
        device=device,
        features=learn.features,
        kind=learn.kind,
        progress=progress,
    )
    return baseline, [each for place, each in enumerate(found) if place not in chosen]


def _sample(found: Sequence[Found]) -> list[Found]:
    stride = ceil(len(found) / MOST_FRAMES)
    return [each for place, each in enumerate(found) if place // RUN % stride == 0]


def _showable(frames: Sequence[Scored]) -> list[Scored]:
    """An even share of them and the oddest, since choosing pictures compares each with every other."""
    oddest = sorted(frames, key=lambda frame: frame.score.surprise)[-_MOST_PICTURES // 10 :]
    keys = {frame.key for frame in (*frames[:: ceil(len(frames) / _MOST_PICTURES)], *oddest)}
    return [frame for frame in frames if frame.key in keys]
