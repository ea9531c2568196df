"""Scores frames against a baseline."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddframe.baselines.file import Baseline
from oddframe.config.images import ImageSettings
from oddframe.detectors.camera.background import Floats
from oddframe.detectors.camera.signals import Look, signals_each
from oddframe.detectors.features.backbone import embedder, large_views
from oddframe.detectors.likelihood.heat import Heat
from oddframe.detectors.likelihood.readings import Reader, Readings, as_scores, channels_first, read
from oddframe.detectors.surprise import witnesses
from oddframe.detectors.surprise.combination import Surprise
from oddframe.detectors.threads import few_threads
from oddframe.errors import BaselineError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepare import prepare_all
from oddframe.imaging.prepared import SIDE, Prepared
from oddframe.records import Payload, Score
from oddframe_models.errors import ModelError
from oddframe_models.families import restore
from oddframe_models.inference import Runner, pick_device

_BATCH = 256


class Scorer:
    def __init__(self, baseline: Baseline, device: str = "auto") -> None:
        self.baseline = baseline
        manifest, self._family = baseline.manifest, baseline.summary.model
        try:
            place = pick_device(device)
            runner = Runner(restore(self._family, manifest.size, baseline.part("model")), place)
        except ModelError as error:
            raise BaselineError(str(error)) from error
        self._embed = embedder(manifest.backbone, place) if manifest.backbone else None
        self._witnesses = {
            name: witnesses.restore(name, baseline.part(name)) for name in baseline.summary.witnesses
        }
        self._reader = Reader(runner, detail="detail" in self._witnesses)
        self._surprise = Surprise.from_arrays(baseline.part("surprise"))
        self._look = Look.from_arrays(baseline.part("look"))
        self._heat = Heat(**witnesses.tensors(baseline.part("heat")))

    def score(self, frames: Sequence[Prepared]) -> list[Score | ImageError]:
        """`frames` have the baseline's preprocessing. A detail view counts only if the baseline was fitted with one."""
        return score_each([(self, frame) for frame in frames])

    def _scores(
        self, frames: Sequence[Prepared], readings: Readings, signals: Floats
    ) -> list[Score | ImageError]:
        inputs = readings._asdict()
        if self._embed:
            inputs["meaning"] = self._embed(large_views(frames))
        if "upright" in self._witnesses:
            inputs["upright"] = channels_first([frame.scene for frame in frames])
        with few_threads(self._family):
            oddness = {
                name: witness(inputs[name]).double().numpy() for name, witness in self._witnesses.items()
            }
        surprise = self._surprise(oddness)
        # Whatever is not finite in a detail view would otherwise pass for there being none.
        finite = np.isfinite(surprise) & np.isfinite(signals).all(1) & np.isfinite(oddness["scene"])
        finite &= ~readings.detailed | np.isfinite(oddness.get("detail", 0.0))
        scores = as_scores(
            self.baseline.hash, self.baseline.preprocessing.compressors, frames, readings, surprise, signals
        )
        return [
            score if sound else ImageError("the model gave the image no finite score")
            for score, sound in zip(scores, finite.tolist(), strict=True)
        ]

    def heat(self, frames: Sequence[Prepared]) -> NDArray[np.uint8]:
        """(N, 32, 32) where each scene departs from the baseline, on one scale for all frames."""
        scenes = np.array([frame.scene for frame in frames], np.uint8).reshape(-1, SIDE, SIDE, 3)
        with few_threads(self._family):
            return self._heat(self._reader.runner(scenes).pixel_bits).numpy()


def score_each(pairs: Sequence[tuple[Scorer, Prepared]]) -> list[Score | ImageError]:
    """Each frame by its own scorer, in order. Baselines that are built alike share a pass over their frames."""
    groups: dict[Hashable, dict[Scorer, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (scorer, _) in enumerate(pairs):
        groups[scorer._reader.runner.group, scorer.baseline.preprocessing.compressors][scorer].append(index)
    scores: dict[int, Score | ImageError] = {}
    for group in groups.values():
        scorers, frames = zip(*(pairs[index] for indices in group.values() for index in indices), strict=True)
        with few_threads(scorers[0]._family):
            readings = read([scorer._reader for scorer in scorers], frames)
            signals = signals_each([scorer._look for scorer in scorers], frames)
        end = 0
        for scorer, indices in group.items():
            rows = slice(end, end := end + len(indices))
            own = scorer._scores(frames[rows], Readings(*(view[rows] for view in readings)), signals[rows])
            scores.update(zip(indices, own, strict=True))
    return [scores[index] for index in range(len(pairs))]


def score_images(
    images: Iterable[Payload | Path], scorer: Scorer, pool: Pool | None = None
) -> Iterator[Score | ImageError]:
    """An outcome for each image, in order.

    A pool reads ahead while the model runs. Without one, all images are first prepared in this process.
    """
    preprocessing = scorer.baseline.preprocessing
    if pool:
        prepared = pool.map(images, preprocessing)
    else:
        prepared = iter(prepare_all([(image, preprocessing) for image in images], ImageSettings()))
    while batch := list(itertools.islice(prepared, _BATCH)):
        scores = iter(scorer.score([frame for frame in batch if isinstance(frame, Prepared)]))
        yield from (next(scores) if isinstance(frame, Prepared) else frame for frame in batch)
