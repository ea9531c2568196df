"""Scores frames against a baseline."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from oddframe.errors import BaselineError, ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.records import Payload, Score, ViewScore
from oddframe.scoring.baseline import Baseline
from oddframe.scoring.look import Look
from oddframe.scoring.surprise import Surprise
from oddframe_models.errors import ModelError
from oddframe_models.families import build
from oddframe_models.inference import Runner, pick_device

_BATCH = 128


class Scorer:
    def __init__(self, baseline: Baseline, device: str = "auto") -> None:
        self.baseline = baseline
        try:
            model = build(baseline.summary.model, baseline.manifest.size)
            model.load_state_dict({name: torch.tensor(a) for name, a in baseline.part("model").items()})
            self._runner = Runner(model, pick_device(device))
        except ModelError as error:
            raise BaselineError(str(error)) from error
        self._surprise = Surprise(baseline.part("surprise"))
        self._look = Look.from_arrays(baseline.part("look"))

    def score(self, frames: Sequence[Prepared]) -> list[Score | ImageError]:
        if not frames:
            return []
        nll = self._runner(np.stack([frame.scene for frame in frames])).nll.double().numpy()
        details = [frame.detail for frame in frames if frame.detail is not None]
        detail_nll = iter(self._runner(np.stack(details)).nll.tolist() if details else ())
        surprise = self._surprise(np.column_stack([nll, [frame.lengths[0] for frame in frames]]))
        scores: list[Score | ImageError] = []
        columns = frames, nll.tolist(), surprise.tolist(), self._look.signals(frames).tolist()
        for frame, bits, odd, signals in zip(*columns, strict=True):
            lengths = [
                dict(zip(self.baseline.recipe.compressors, row, strict=True))
                for row in frame.lengths.tolist()
            ]
            detail = None if frame.detail is None else ViewScore(next(detail_nll), lengths[1])
            scene = ViewScore(bits, lengths[0])
            scores.append(
                Score(
                    self.baseline.hash, scene, detail, odd, signals, frame.width, frame.height, frame.digest
                )
                if np.isfinite(odd)
                else ImageError("the model gave the image no finite score")
            )
        return scores

    def heat(self, frames: Sequence[Prepared]) -> NDArray[np.uint8]:
        bits = self._runner(np.stack([frame.scene for frame in frames])).pixel_bits.numpy()
        return np.asarray(np.clip((bits - self.baseline.summary.scene.nll - 2) * 64, 0, 255), np.uint8)


def score_images(
    images: Iterable[Payload | Path], scorer: Scorer, pool: Pool
) -> Iterator[Score | ImageError]:
    """An outcome for each image, in order. The pool reads ahead while the model runs."""
    prepared = pool.map(images, scorer.baseline.recipe)
    while batch := list(itertools.islice(prepared, _BATCH)):
        scores = iter(scorer.score([frame for frame in batch if isinstance(frame, Prepared)]))
        yield from (next(scores) if isinstance(frame, Prepared) else frame for frame in batch)
