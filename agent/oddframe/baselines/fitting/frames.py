"""From normal frames to a baseline."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch

from oddframe.baselines import codecs
from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.fitting.features import Choice, choose, default_backbone
from oddframe.baselines.fitting.trainer import Trainer
from oddframe.baselines.kind import kind_of
from oddframe.baselines.manifest import Manifest, Summary, ViewSummary
from oddframe.budget import Budget
from oddframe.detectors import channels
from oddframe.detectors.base import Batch, Detector, Training, arrays
from oddframe.detectors.features.pinned import SIDE
from oddframe.detectors.likelihood import heat
from oddframe.detectors.likelihood.readings import Reader, Readings, as_scores, read, rounded
from oddframe.detectors.reference import Reference
from oddframe.detectors.surprise import holdout
from oddframe.detectors.surprise.combination import Surprise
from oddframe.detectors.threads import few_threads
from oddframe.errors import FitError
from oddframe.imaging.compressors import fingerprint
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import DETECTORS, KINDS, Kind
from oddframe.records import Score
from oddframe_models.errors import ModelError
from oddframe_models.inference import Runner

Progress = Callable[[str, float], None]
"""Is given what is being done, and the share of that which is done."""

_ENOUGH_READINGS = 3000
"""Training frames join the held-out ones in calibration, up to so many in all."""
_MOST_MEASURED, _STRETCH = 10_000, 100
"""Frames whose signals place the limits, and how many of them in a row."""
_FEWEST_DISTINCT = 3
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
    features: bool = False,
    kind: Kind | None = None,
    brief: bool = False,
    progress: Progress | None = None,
) -> Baseline:
    """`frames` are in time order. `semantic` names a backbone, and `features` asks for the kind's default one.

    A backbone learns from the frames that have a `large` view. Its download is not part of the time budget.
    With `brief`, a camera's model is trained for a sixth of the usual time.
    """
    if len(frames) < MIN_IMAGES:
        raise FitError(f"{len(frames)} readable images are too few: a baseline needs at least {MIN_IMAGES}")
    if (distinct := len({frame.digest for frame in frames})) <= _FEWEST_DISTINCT:
        raise FitError(
            f"the {len(frames)} images are identical, or copies of the same few ({distinct}); "
            "give frames of a camera that is neither frozen nor blank"
        )
    kind, report = kind or kind_of(frames), progress or (lambda stage, share: None)
    try:
        trainer = Trainer(model, preset, seed, device, brief=brief and kind == "camera")
        default = default_backbone(kind, frames) if features else None
        choice = choose(frames, semantic, default, trainer.device, report)
        run = _Fit(frames, kind, trainer, Budget(time_budget), choice, report)
        steps = run.train(checkpoint)
        with few_threads(model):
            return run.finish(preprocessing, steps)
    except ModelError as error:
        raise FitError(str(error)) from error


class _Fit:
    def __init__(
        self,
        frames: Sequence[Prepared],
        kind: Kind,
        trainer: Trainer,
        budget: Budget,
        choice: Choice,
        report: Progress,
    ) -> None:
        pinned, seed = choice.backbone, trainer.seed
        self.trainer, self.kind, self._problem = trainer, kind, choice.problem
        sequential = KINDS[self.kind].sequential
        large = np.array([pinned is not None and frame.large is not None for frame in frames])
        # Whole-image features are cross-fitted, so all may be held out. Patches need frames on both sides.
        preferred = large & (kind != "parts")
        split = holdout.by_time(len(frames)) if sequential else holdout.at_random(preferred, seed)
        shuffle = np.random.default_rng(seed).random(len(frames))
        judged = np.lexsort((shuffle, ~split.held, ~large))[: max(_ENOUGH_READINGS, split.held.sum())]
        complete, generator = np.ones(len(frames), bool), torch.Generator().manual_seed(seed)
        self.training = Training(
            frames,
            kind,
            split,
            judged,
            complete,
            budget,
            seed,
            trainer.device,
            pinned,
            report,
            generator,
        )
        # The costliest detector has the first call on the time budget.
        serving = [(name, path) for name, (path, kinds) in DETECTORS.items() if self.kind in kinds]
        fitted = [(name, resolve_name(path).fit(self.training)) for name, path in serving[::-1]]
        self.detectors: dict[str, Detector] = {name: each for name, each in fitted[::-1] if each}

    def _pick(self, indices: Iterable[int]) -> list[Prepared]:
        return [self.training.frames[index] for index in indices]

    def train(self, checkpoint: Path | None) -> int:
        """Leaves time to calibrate, on no more frames than a quarter of the budget can read."""
        training, seconds = self.training, None
        if training.budget.limit is not None:
            pace, left = self.trainer.pace(training.frames) + _CALIBRATING_A_FRAME, training.budget.left
            training.judged = training.judged[: max(MIN_IMAGES, int(left / 4 / pace))]
            reserve = pace * (len(training.judged) + min(len(training.judged), heat.FRAMES)) + _FINISHING
            seconds = max(left - reserve, left / 3)
        return self.trainer.train(
            self._pick(np.flatnonzero(~training.split.held)),
            self._pick(np.flatnonzero(training.split.held)),
            sequential=training.sequential,
            seconds=seconds,
            checkpoint=checkpoint,
            progress=lambda share, bits: training.report(f"training, {bits:.2f} bits/dim", share),
        ).steps

    def _calibrate(self, compressors: Sequence[str]) -> tuple[dict[str, Surprise], list[Score]]:
        """Fits surprise to frames that neither the model nor a detector has seen, and gives their scores."""
        training, runner = self.training, Runner(self.trainer.model, self.trainer.device)
        training.judged = np.sort(training.judged)
        frames, split = self._pick(training.judged), training.split.of(training.judged)
        readings, complete = read([Reader(runner)] * len(frames), frames), training.complete[training.judged]
        if not readings.finite.all():
            raise FitError("the trained model gives some of the images no finite score; try another seed")
        if not holdout.can_cross_fit(complete, split):
            raise FitError("too few held-out images were scored to calibrate on; give a larger time budget")
        oddness, terms = {}, {}
        for name, detector in list(self.detectors.items()):
            if (output := detector.calibrate(training, Batch(frames, readings, runner))) is None:
                del self.detectors[name]
            elif detector.term and output.oddness is not None:
                oddness[name], terms[name] = output.oddness, detector.term
        if not any(detector.reads_detail for detector in self.detectors.values()):
            readings.detail.fill_(torch.nan)
        surprise = Surprise.fit(oddness, terms, sequential=training.sequential)
        parts, pixels = (
            {"surprise": surprise},
            {n: v for n, v in oddness.items() if not self.detectors[n].pretrained},
        )
        if pixels and training.backbone:
            parts["plain_surprise"] = Surprise.fit(pixels, terms, sequential=training.sequential)
        rows = np.flatnonzero(split.held & complete)
        held, levels = Readings(*(view[rows] for view in readings)), surprise(oddness)[complete[split.held]]
        return parts, as_scores("", compressors, self._pick(training.judged[rows]), held, levels, {}, {})

    def _reference(self, held_out: Sequence[Score]) -> Reference:
        frames = sample = self.training.frames
        if len(frames) > _MOST_MEASURED:
            starts = np.linspace(0, len(frames) - _STRETCH, _MOST_MEASURED // _STRETCH).astype(int)
            sample = [frame for start in starts for frame in frames[start : start + _STRETCH]]
        readings = [channels.read(score, None) for score in held_out]
        values = {name: np.array([reading[name] for reading in readings]) for name in channels.CHANNELS}
        if self.training.sequential:
            # A monitor gives these only for a frame that has moved or is covered.
            values |= dict.fromkeys(("shift", "covered"), np.zeros(len(frames)))
        for detector in self.detectors.values():
            values |= {name: rounded(each) for name, each in detector.normal_channels(sample).items()}
        return Reference.of(self.kind, frames, values, self.training.content)

    def finish(self, preprocessing: Preprocessing, steps: int) -> Baseline:
        trainer, training = self.trainer, self.training
        training.report("calibrating", 0.0)
        surprises, scores = self._calibrate(preprocessing.compressors)
        details = [score.detail for score in scores if score.detail]
        manifest = Manifest(
            preprocessing=preprocessing.model_copy(update={"large": training.backbone and SIDE}),
            size=trainer.model.size,
            codecs=fingerprint(preprocessing),
            codecs_from=codecs.installed(),
            backbone=training.backbone,
            reference=self._reference(scores),
            summary=Summary(
                kind=self.kind,
                model=trainer.model.family,
                preset=trainer.preset,
                seed=trainer.seed,
                images=len(training.frames),
                held_out=int(training.split.held.sum()),
                detectors=tuple(name for name, detector in self.detectors.items() if detector.term),
                scene=ViewSummary.of([score.scene for score in scores], steps),
                detail=ViewSummary.of(details, steps) if details else None,
                without_features=self._problem,
            ),
        )
        parts = {"model": arrays(trainer.model.state_dict())}
        parts |= {name: each.save() for name, each in surprises.items()}
        parts |= {name: each.save() for name, each in self.detectors.items()}
        return Baseline.assemble(manifest, parts)
