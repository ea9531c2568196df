"""From normal frames to a baseline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.baselines import codecs
from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.fitting.reference import measure_reference
from oddframe.baselines.fitting.trainer import Trainer
from oddframe.baselines.manifest import Manifest, Summary, ViewSummary
from oddframe.budget import Budget
from oddframe.detectors.camera.signals import Look, are_independent
from oddframe.detectors.features import backbone
from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.layout.upright import Upright
from oddframe.detectors.likelihood.heat import Heat
from oddframe.detectors.likelihood.readings import Reader, as_scores, read
from oddframe.detectors.surprise import holdout
from oddframe.detectors.surprise.calibration import calibrate_surprise
from oddframe.detectors.surprise.witnesses import arrays
from oddframe.detectors.threads import few_threads
from oddframe.errors import FitError
from oddframe.imaging.compressors import fingerprint
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe_models.errors import ModelError
from oddframe_models.inference import Runner

Progress = Callable[[str, float], None]
"""Is given what is being done, and the share of that which is done."""

MOST_SEMANTIC = 2500
"""Images whose pretrained features a baseline keeps."""

_ENOUGH_READINGS = 3000
"""Training frames join the held-out ones in the witnesses, up to so many in all."""
_UPRIGHT_FROM_IMAGES, _UPRIGHT_FROM_SECONDS = 1500, 40
_HEAT_FRAMES = 300
_EMBED_AT_ONCE = 20
_CALIBRATING_A_FRAME, _FINISHING = 8e-4, 0.5
"""Seconds, besides the model's own."""


def fit(
    frames: Sequence[Prepared],
    preprocessing: Preprocessing,
    *,
    model: str = "local",
    preset: str = "default",
    time_budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: Path | None = None,
    semantic: str | None = None,
    progress: Progress | None = None,
) -> Baseline:
    """`frames` are in time order. `semantic` names a backbone; it learns from the frames that have a `large` view."""
    if len(frames) < MIN_IMAGES:
        raise FitError(f"{len(frames)} readable images are too few: a baseline needs at least {MIN_IMAGES}")
    budget = Budget(time_budget)
    try:
        trainer = Trainer(model, preset, seed, device)
        pinned = None if semantic is None else backbone.pin(semantic)
        run = _Fit(frames, trainer, pinned, progress or (lambda stage, share: None))
        features = run.embed(budget.part(0.6))
        reserve = run.make_time_to_calibrate(budget)
        upright = run.learn_layout(budget)
        steps = run.train(Budget(max(budget.left - reserve, budget.left / 3)), checkpoint)
        with few_threads(model):
            return run.finish(preprocessing, upright, features, steps)
    except ModelError as error:
        raise FitError(str(error)) from error


class _Fit:
    def __init__(
        self, frames: Sequence[Prepared], trainer: Trainer, pinned: Backbone | None, report: Progress
    ):
        self.frames, self.trainer, self.pinned, self.report = frames, trainer, pinned, report
        self.look = Look.fit(frames)
        self.video = not are_independent(frames, self.look)
        self.large = np.array([pinned is not None and frame.large is not None for frame in frames])
        self.split = (
            holdout.by_time(len(frames)) if self.video else holdout.at_random(self.large, trainer.seed)
        )
        self.shown = self._pick(np.flatnonzero(~self.split.held))
        shuffle = np.random.default_rng(trainer.seed).random(len(frames))
        most = max(_ENOUGH_READINGS, self.split.held.sum())
        self.judged = np.lexsort((shuffle, ~self.split.held, ~self.large))[:most]
        """The frames that calibrate surprise, most useful first: a budget takes from the end."""

    def _pick(self, indices: NDArray[np.intp]) -> list[Prepared]:
        return [self.frames[index] for index in indices]

    def embed(self, budget: Budget) -> Tensor | None:
        """A row for each frame, which is NaN where there was no time for it or no large view."""
        if self.pinned is None:
            return None
        embed = backbone.embedder(self.pinned, self.trainer.device)
        views = backbone.large_views(
            self._pick(self.judged[: np.clip(self.large.sum(), MIN_IMAGES, MOST_SEMANTIC)])
        )
        parts = []
        for start in range(0, len(views), _EMBED_AT_ONCE):
            if start >= MIN_IMAGES and not budget.left:
                break
            self.report("pretrained features", start / len(views))
            parts.append(embed(views[start : start + _EMBED_AT_ONCE]))
        known = torch.cat(parts)
        features = known.new_full((len(self.frames), known.shape[1]), torch.nan)
        features[self.judged[: len(known)]] = known
        return features

    def make_time_to_calibrate(self, budget: Budget) -> float:
        """Leave no more frames than a quarter of the budget can read, and return the seconds that they need."""
        if budget.limit is None:
            return 0.0
        pace = self.trainer.pace(self.frames) + _CALIBRATING_A_FRAME
        self.judged = self.judged[: max(MIN_IMAGES, int(budget.left / 4 / pace))]
        return pace * (len(self.judged) + min(len(self.judged), _HEAT_FRAMES)) + _FINISHING

    def learn_layout(self, budget: Budget) -> Upright | None:
        """A fixed camera's frames are too easy to turn upright."""
        wanted = not self.video and len(self.frames) >= _UPRIGHT_FROM_IMAGES
        if not wanted or budget.left < _UPRIGHT_FROM_SECONDS:
            return None
        self.report("learning the layout", 0.0)
        with few_threads("local"):
            return Upright.fit([frame.scene for frame in self.shown], budget.part(0.3), self.trainer.seed)

    def train(self, budget: Budget, checkpoint: Path | None) -> int:
        return self.trainer.train(
            self.shown,
            self._pick(np.flatnonzero(self.split.held)),
            video=self.video,
            seconds=budget.limit,
            checkpoint=checkpoint,
            progress=lambda share, bits: self.report(f"training, {bits:.2f} bits/dim", share),
        ).steps

    def finish(
        self, preprocessing: Preprocessing, upright: Upright | None, features: Tensor | None, steps: int
    ) -> Baseline:
        self.report("calibrating", 0.0)
        trainer, indices = self.trainer, np.sort(self.judged)
        runner, judged = Runner(trainer.model, trainer.device), self._pick(indices)
        calibration = calibrate_surprise(
            judged,
            holdout.Split(self.split.held[indices], self.split.folds[indices]),
            read([Reader(runner)] * len(judged), judged),
            upright,
            None if features is None else features[indices],
            video=self.video,
            seed=trainer.seed,
        )
        held = self._pick(indices[calibration.rows])
        scores = as_scores(
            "",
            preprocessing.compressors,
            held,
            calibration.readings,
            calibration.held_out,
            self.look.signals(held),
        )
        details = [score.detail for score in scores if score.detail]
        manifest = Manifest(
            preprocessing=preprocessing.model_copy(update={"large": backbone.SIDE if self.pinned else None}),
            size=trainer.model.size,
            codecs=fingerprint(preprocessing),
            codecs_from=codecs.installed(),
            backbone=self.pinned,
            reference=measure_reference(self.frames, self.look, indices[calibration.rows].tolist(), scores),
            summary=Summary(
                model=trainer.model.family,
                preset=trainer.preset,
                seed=trainer.seed,
                images=len(self.frames),
                held_out=int(self.split.held.sum()),
                independent=not self.video,
                witnesses=tuple(calibration.witnesses),
                scene=ViewSummary.of([score.scene for score in scores], steps),
                detail=ViewSummary.of(details, steps) if details else None,
            ),
        )
        sample = np.array([frame.scene for frame in held[:: len(held) // _HEAT_FRAMES + 1]])
        parts = {
            "model": arrays(trainer.model.state_dict()),
            "look": self.look.to_arrays(),
            "heat": arrays(Heat.fit(runner(sample).pixel_bits)._asdict()),
            "surprise": calibration.surprise.to_arrays(),
            **{name: arrays(witness._asdict()) for name, witness in calibration.witnesses.items()},
        }
        return Baseline.assemble(manifest, parts)
