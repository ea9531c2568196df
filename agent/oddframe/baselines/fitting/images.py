"""From image files to a baseline: all that `oddframe fit` does but its options and its printing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.fitting.features import default_backbone
from oddframe.baselines.fitting.frames import Progress, fit
from oddframe.baselines.fitting.trainer import check_choice
from oddframe.baselines.kind import kind_of
from oddframe.budget import Budget
from oddframe.config.images import ImageSettings
from oddframe.detectors.camera import detector as camera
from oddframe.detectors.features import backbone, neighbours
from oddframe.detectors.features.pinned import SIDE
from oddframe.errors import FitError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import Kind
from oddframe.records import Payload

MOST_IMAGES = 200_000
_STRETCH = 32
_READING_SHARE = 0.35


def fit_images(
    images: Sequence[Payload | Path],
    settings: ImageSettings,
    *,
    source: str | None = None,
    model: str = "local",
    preset: str = "default",
    time_budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: Path | None = None,
    semantic: str | None = None,
    features: bool = True,
    kind: Kind | None = None,
    progress: Progress | None = None,
    unreadable: Callable[[int, ImageError], None] | None = None,
) -> Baseline:
    """`images` are in time order. Those that cannot be read are passed over, and `unreadable` is given their index.

    Where there are more than the budget or MOST_IMAGES allows, stretches from the whole period stand for them all.
    """
    budget, preprocessing = Budget(time_budget), Preprocessing.of(settings, source)
    if len(images) < MIN_IMAGES:
        raise FitError(f"{len(images)} images are too few: a baseline needs at least {MIN_IMAGES}")
    place = check_choice(model, preset, device)
    if semantic is not None:
        backbone.embedder(backbone.pin(semantic, progress), place)

    # A resumed run must meet the same images, however fast they were read.
    reading = Budget(None) if checkpoint else budget.part(_READING_SHARE)
    order = _shuffled_stretches(len(images), seed)[:MOST_IMAGES]
    frames: dict[int, Prepared] = {}
    with Pool(settings) as pool:
        outcomes = pool.map((images[index] for index in order), preprocessing)
        for done, (index, outcome) in enumerate(zip(order, outcomes, strict=True), 1):
            if isinstance(outcome, Prepared):
                frames[index] = outcome
            elif unreadable:
                unreadable(index, outcome)
            if progress:
                progress("reading images", done / len(order))
            if not reading.left and len(frames) >= 2 * MIN_IMAGES:
                break
        read = sorted(frames)
        in_order = [frames[index] for index in read]

        def again(chosen: Sequence[int], how: Preprocessing) -> Iterator[tuple[Prepared, Prepared]]:
            """What only some frames of some kinds need is too large to take of all on the first reading."""
            for index, more in zip(chosen, pool.map((images[i] for i in chosen), how), strict=True):
                if isinstance(more, Prepared):
                    yield frames[index], more

        if len(read) >= MIN_IMAGES:
            kind = kind or kind_of(in_order)
            if kind == "camera":
                for frame, more in again(
                    read[:: math.ceil(len(read) / camera.FRAMES)], preprocessing.with_look()
                ):
                    frame.look = more.look
            if semantic or (features and default_backbone(kind, in_order)):
                drawn = np.random.default_rng(seed).permutation(read)[: neighbours.MOST_IMAGES].tolist()
                enlarging = budget.part(_READING_SHARE / 2)
                for done, (frame, more) in enumerate(again(drawn, preprocessing.with_large(SIDE)), 1):
                    frame.large = more.large
                    if not (enlarging.left or checkpoint) and done >= 2 * MIN_IMAGES:
                        break
    return fit(
        in_order,
        preprocessing,
        model=model,
        preset=preset,
        time_budget=budget.limit,
        seed=seed,
        device=device,
        checkpoint=checkpoint,
        semantic=semantic,
        features=features,
        kind=kind,
        progress=progress,
    )


def _shuffled_stretches(count: int, seed: int) -> list[int]:
    """Any beginning of this order covers the whole period, and keeps a video's neighbours together."""
    starts = np.random.default_rng(seed).permutation(math.ceil(count / _STRETCH)) * _STRETCH
    return [index for start in starts.tolist() for index in range(start, min(start + _STRETCH, count))]
