"""From image files to a baseline: all that `oddframe fit` does but its options and its printing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.fitting.frames import Progress, fit
from oddframe.baselines.fitting.trainer import check_choice
from oddframe.budget import Budget
from oddframe.config.images import ImageSettings
from oddframe.detectors.camera import detector as camera
from oddframe.detectors.features import backbone, neighbours
from oddframe.detectors.signals.detector import kind_of
from oddframe.errors import FitError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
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
    progress: Progress | None = None,
    unreadable: Callable[[int, ImageError], None] | None = None,
) -> Baseline:
    """`images` are in time order. Those that cannot be read are passed over, and `unreadable` is given their index.

    Where there are more than the budget or MOST_IMAGES allows, stretches from the whole period stand for them all.
    """
    budget, preprocessing = Budget(time_budget), Preprocessing.of(settings, source)
    if len(images) < MIN_IMAGES:
        raise FitError(f"{len(images)} images are too few: a baseline needs at least {MIN_IMAGES}")
    check_choice(model, preset, device)
    if semantic is not None:
        backbone.pin(semantic)

    # A resumed run must meet the same images, however fast they were read.
    reading = Budget(None) if checkpoint else budget.part(_READING_SHARE)
    order = _shuffled_stretches(len(images), seed)[:MOST_IMAGES]
    # A large view is 150 kB, so only the frames that the backbone will see get one.
    with_large = 0 if semantic is None else neighbours.MOST_IMAGES
    batches = (
        (order[:with_large], preprocessing.model_copy(update={"large": backbone.SIDE})),
        (order[with_large:], preprocessing),
    )
    frames: dict[int, Prepared] = {}
    with Pool(settings) as pool:
        outcomes = (outcome for some, how in batches for outcome in pool.map((images[i] for i in some), how))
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
        kind = kind_of([frames[index] for index in read]) if len(read) >= MIN_IMAGES else None
        if kind == "camera":
            chosen = read[:: math.ceil(len(read) / camera.FRAMES)]
            for index, again in zip(
                chosen, pool.map((images[i] for i in chosen), preprocessing.with_look()), strict=True
            ):
                frames[index].look = again.look if isinstance(again, Prepared) else None
    return fit(
        [frames[index] for index in read],
        preprocessing,
        model=model,
        preset=preset,
        time_budget=budget.limit,
        seed=seed,
        device=device,
        checkpoint=checkpoint,
        semantic=semantic,
        kind=kind,
        progress=progress,
    )


def _shuffled_stretches(count: int, seed: int) -> list[int]:
    """Any beginning of this order covers the whole period, and keeps a video's neighbours together."""
    starts = np.random.default_rng(seed).permutation(math.ceil(count / _STRETCH)) * _STRETCH
    return [index for start in starts.tolist() for index in range(start, min(start + _STRETCH, count))]
