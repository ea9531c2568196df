"""From normal frames to a baseline."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from oddframe.errors import FitError
from oddframe.imaging.compressors import fingerprint
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.recipe import Recipe
from oddframe.records import Score, ViewScore
from oddframe.scoring import holdout
from oddframe.scoring.augment import translate
from oddframe.scoring.baseline import MIN_IMAGES, Baseline
from oddframe.scoring.look import Look, calibrate
from oddframe.scoring.manifest import Manifest, Summary, ViewSummary
from oddframe.scoring.surprise import Surprise
from oddframe_models.errors import ModelError
from oddframe_models.families import PRESETS, build
from oddframe_models.inference import Runner, pick_device
from oddframe_models.training import train


def fit(
    frames: Sequence[Prepared],
    recipe: Recipe,
    *,
    model: str = "local",
    preset: str = "default",
    time_budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: Path | None = None,
    semantic: str | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Baseline:
    """`frames` are in time order. `progress` is given the share done and the recent bits per dimension."""
    if len(frames) < MIN_IMAGES:
        raise FitError(f"{len(frames)} images are too few: a baseline needs at least {MIN_IMAGES}")
    chosen = PRESETS[model][preset]
    held = holdout.held_out(len(frames))
    kept = [frame for frame, is_held in zip(frames, held, strict=True) if is_held]
    views = [np.stack([frame.scene for frame in frames])]
    if all(frame.detail is not None for frame in frames):
        views.append(np.stack([frame.detail for frame in frames if frame.detail is not None]))
    schedule = dataclasses.replace(chosen.schedule, steps=min(chosen.schedule.steps, 2 * len(frames)))
    torch.manual_seed(seed)
    network = build(model, chosen.size)
    shown = [
        torch.from_numpy(np.concatenate([view[rows] for view in views])).permute(0, 3, 1, 2).contiguous()
        for rows in (~held, held)
    ]
    try:
        training = train(
            network,
            shown[0],
            shown[1],
            schedule,
            seconds=time_budget,
            seed=seed,
            device=pick_device(device),
            augment=translate,
            checkpoint=checkpoint,
            progress=progress,
        )
    except ModelError as error:
        raise FitError(str(error)) from error
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    runner = Runner(network, pick_device(device))
    nll = [runner(view[held]).nll.double().numpy() for view in views]
    rows = np.column_stack([nll[0], [frame.lengths[0] for frame in kept]])
    surprise, look = Surprise.fit(rows), Look.fit(frames)
    scored = [
        [
            ViewScore(float(bits), dict(zip(recipe.compressors, frame.lengths[view].tolist(), strict=True)))
            for bits, frame in zip(nll[view], kept, strict=True)
        ]
        for view in range(len(views))
    ]
    scores = [
        Score(
            "",
            scored[0][i],
            scored[1][i] if len(views) > 1 else None,
            odd,
            signals,
            f.width,
            f.height,
            f.digest,
        )
        for i, (f, odd, signals) in enumerate(
            zip(kept, surprise(rows).tolist(), look.signals(kept).tolist(), strict=True)
        )
    ]
    summaries = [_summarise(view, training.steps) for view in scored]
    manifest = Manifest(
        recipe=recipe,
        size=dict(chosen.size),
        codecs=fingerprint(recipe.compressors),
        norms=calibrate(frames, np.flatnonzero(held).tolist(), scores),
        summary=Summary(
            model=model,
            preset=preset,
            seed=seed,
            images=len(frames),
            held_out=len(kept),
            scene=summaries[0],
            detail=summaries[1] if len(views) > 1 else None,
        ),
    )
    return Baseline.assemble(
        manifest, {"model": weights, "surprise": surprise.arrays, "look": look.to_arrays()}
    )


def _summarise(scores: Sequence[ViewScore], steps: int) -> ViewSummary:
    return ViewSummary(
        nll=float(np.mean([score.nll for score in scores])),
        lengths={
            name: float(np.mean([score.lengths[name] for score in scores])) for name in scores[0].lengths
        },
        complexity=float(np.mean([score.complexity for score in scores])),
        flagged=float(np.mean([score.s > 0 for score in scores])),
        steps=steps,
    )
