"""Scores frames against a baseline."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from numpy.typing import NDArray

from oddframe.baselines.file import Baseline
from oddframe.config.images import ImageSettings
from oddframe.detectors.base import Batch, Detector, Output
from oddframe.detectors.camera.detector import FirstLooks
from oddframe.detectors.features.pinned import SIDE
from oddframe.detectors.likelihood.readings import Reader, Readings, as_scores, read
from oddframe.detectors.surprise.combination import Surprise
from oddframe.detectors.threads import few_threads
from oddframe.errors import BackboneError, BaselineError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepare import prepare_all
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import DETECTORS
from oddframe.records import Payload, Score
from oddframe.rules.limits import Limits
from oddframe_models.errors import ModelError
from oddframe_models.families import restore
from oddframe_models.inference import Runner, pick_device

_BATCH = 256


class Scorer:
    def __init__(self, baseline: Baseline, device: str = "auto", *, make_do: bool = False) -> None:
        """With `make_do`, a backbone that cannot be had is no error if the baseline can go by pixels alone."""
        self.baseline, self.limits = baseline, Limits.of(baseline.reference)
        manifest, self._family = baseline.manifest, baseline.summary.model
        try:
            place = pick_device(device)
            runner = Runner(restore(self._family, manifest.size, baseline.part("model")), place)
        except ModelError as error:
            raise BaselineError(str(error)) from error
        for name in set(baseline.summary.detectors) - DETECTORS.keys():
            raise BaselineError(
                f"the baseline uses the detector {name!r}, which is not here; upgrade oddframe"
            )
        self._place, plain = place, baseline.part("plain_surprise")
        self._plain = Surprise.load(plain) if plain else None
        self.detectors = self._load(pretrained=False)
        self.without_features: str | None = None
        """Why its backbone is not loaded."""
        try:
            self.load_features()
        except BackboneError as error:
            if not (make_do and self._plain):
                raise
            self.without_features = str(error)
        self.first_looks = next(
            (each for each in self.detectors.values() if isinstance(each, FirstLooks)), None
        )
        self._reader = Reader(runner, detail=any(each.reads_detail for each in self.detectors.values()))
        self._surprise = Surprise.load(baseline.part("surprise"))

    def _load(self, *, pretrained: bool) -> dict[str, Detector]:
        return {
            name: resolve_name(path).load(saved, self.baseline.manifest.backbone, self._place)
            for name, (path, _) in DETECTORS.items()
            if (saved := self.baseline.part(name)) and resolve_name(path).pretrained == pretrained
        }

    def load_features(self) -> None:
        self.detectors, self.without_features = self.detectors | self._load(pretrained=True), None

    @property
    def needs_large(self) -> bool:
        """Whether it cannot score a frame that has no large view."""
        return bool(self.baseline.manifest.backbone) and not self._plain

    def score(self, frames: Sequence[Prepared]) -> list[Score | ImageError]:
        """`frames` have the baseline's preprocessing. A detail view counts only if the baseline was fitted with one."""
        scores = score_each([(self, frame) for frame in frames])
        for index, (frame, score) in enumerate(zip(frames, scores, strict=True)):
            if frame.look and self.first_looks and isinstance(score, Score):
                with few_threads("local"):
                    scores[index] = replace(
                        score, channels={**score.channels, **self.first_looks.explain(frame)}
                    )
        return scores

    @property
    def explaining(self) -> Preprocessing:
        """For frames whose reasons are wanted, which on a camera come from its looks."""
        own = self.baseline.preprocessing
        return own.with_look() if self.first_looks else own

    def _scores(self, batch: Batch, outputs: dict[Detector, Output]) -> list[Score | ImageError]:
        # The backbone may have been loaded since the outputs were made.
        own = {name: outputs[detector] for name, detector in self.detectors.items() if detector in outputs}
        oddness = {name: out.oddness for name, out in own.items() if out.oddness is not None}
        codes = {place: code for out in own.values() for place, code in out.codes.items()}
        lacking = np.array([place not in codes for place in range(len(batch.frames))])
        if self.needs_large and lacking.any():
            raise BaselineError(
                f"pretrained features need frames prepared by a preprocessing with large={SIDE}"
            )
        surprise = self._surprise(oddness) if codes or not self._plain else np.zeros(len(lacking))
        if self._plain and lacking.any():
            pixels = {name: values for name, values in oddness.items() if not self.detectors[name].pretrained}
            surprise = np.where(lacking, self._plain(pixels), surprise)
        channels = {name: values for out in own.values() for name, values in out.channels.items()}
        baseline, compressors = self.baseline.hash, self.baseline.preprocessing.compressors
        scores = as_scores(baseline, compressors, batch.frames, batch.readings, surprise, channels, codes)
        return [
            score if sound else ImageError("the model gave the image no finite score")
            for score, sound in zip(scores, np.isfinite(surprise) & batch.readings.finite, strict=True)
        ]

    def heat(self, frames: Sequence[Prepared]) -> NDArray[np.uint8]:
        """(N, 32, 32) where each scene departs from the baseline: the highest of the detectors' maps."""
        with few_threads(self._family):
            maps = [detector.map(frames, self._reader.runner) for detector in self.detectors.values()]
        return np.asarray(np.max([each for each in maps if each is not None], axis=0))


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
        batches, turns, end = {}, defaultdict(list), 0
        for scorer, indices in group.items():
            rows = slice(end, end := end + len(indices))
            batches[scorer] = Batch(
                frames[rows], Readings(*(v[rows] for v in readings)), scorer._reader.runner
            )
            for detector in scorer.detectors.values():
                turns[type(detector)].append((detector, batches[scorer]))
        outputs: dict[Detector, Output] = {}
        for cls, own in turns.items():
            with nullcontext() if cls.threaded else few_threads(scorers[0]._family):
                outputs.update(zip((detector for detector, _ in own), cls.score_each(own), strict=True))
        for scorer, indices in group.items():
            scores.update(zip(indices, scorer._scores(batches[scorer], outputs), strict=True))
    return [scores[index] for index in range(len(pairs))]


def score_images(
    images: Iterable[Payload | Path], scorer: Scorer, pool: Pool | None = None, *, reasons: bool = False
) -> Iterator[Score | ImageError]:
    """An outcome for each image, in order.

    A pool reads ahead while the model runs. Without one, all images are first prepared in this process.
    """
    preprocessing = scorer.explaining if reasons else scorer.baseline.preprocessing
    if pool:
        prepared = pool.map(images, preprocessing)
    else:
        with few_threads("local"):
            prepared = iter(prepare_all([(image, preprocessing) for image in images], ImageSettings()))
    while batch := list(itertools.islice(prepared, _BATCH)):
        scores = iter(scorer.score([frame for frame in batch if isinstance(frame, Prepared)]))
        yield from (next(scores) if isinstance(frame, Prepared) else frame for frame in batch)
