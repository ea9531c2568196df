"""Fitting a baseline, and scoring with it."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import warn

from oddframe.api.images import Images, OneImage, each_image
from oddframe.baselines import file as stored
from oddframe.baselines.verdict import verdict
from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError, InputError
from oddframe.imaging.pool import Pool
from oddframe.kinds import Kind
from oddframe.records import Payload, Score

if TYPE_CHECKING:
    from oddframe.baselines.scorer import Scorer

# Fewer images are scored sooner than a pool starts.
_POOL_FROM = 256


@dataclass(frozen=True, slots=True)
class Result:
    """One image's scores. An image that could not be read has an `error`, and NaN for each score."""

    id: str
    """Its path, or else its place among the images given."""
    nll: float
    complexity: float
    s: float
    surprise: float
    reason: str | None
    """What is odd about it, if anything is."""
    error: str | None = None


class Baseline:
    """What normal looks like. `fit` and `load` make one; threads may share it."""

    def __init__(self, file: stored.Baseline, device: str) -> None:
        self._file, self._device = file, device
        self._lock = threading.Lock()
        self.hash: str = file.hash
        self.summary: stored.Summary = file.summary

    def __repr__(self) -> str:
        return f"<oddframe.Baseline {self.hash[:12]}: {self.summary.model}, {self.summary.images} images>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file that `oddframe run --baseline` takes."""
        self._file.save(Path(path))

    def score(self, images: Images) -> list[Result]:
        """A result for each image, in order. One that cannot be read does not stop the others."""
        from oddframe.baselines.scorer import score_images

        found = each_image(images)
        first = list(itertools.islice(found, _POOL_FROM))
        names: deque[str] = deque()

        def named() -> Iterator[Payload | Path]:
            for index, (name, image) in enumerate(itertools.chain(first, found)):
                names.append(name or str(index))
                yield image

        with self._lock:
            outcomes = score_images(
                named(), self._scorer, self._pool if len(first) == _POOL_FROM else None, reasons=True
            )
            return [self._result(names.popleft(), outcome) for outcome in outcomes]

    def score_one(self, image: OneImage) -> Result:
        """Raises OddframeError if the image cannot be read."""
        results = self.score(image)
        if len(results) != 1:
            raise InputError(f"score_one was given {len(results)} images; use score")
        if results[0].error:
            raise ImageError(results[0].error)
        return results[0]

    @cached_property
    def _scorer(self) -> Scorer:
        from oddframe.baselines.scorer import Scorer

        return Scorer(self._file, self._device)

    @cached_property
    def _pool(self) -> Pool:
        pool = Pool(ImageSettings())
        weakref.finalize(self, pool.close)
        return pool

    def _result(self, name: str, outcome: Score | ImageError) -> Result:
        if isinstance(outcome, ImageError):
            nan = float("nan")
            return Result(name, nan, nan, nan, nan, None, str(outcome))
        scene, judged = outcome.scene, verdict(outcome, self._scorer.limits)
        return Result(
            name,
            scene.nll,
            scene.complexity,
            scene.s,
            outcome.surprise,
            judged.reason if judged.odd else None,
        )


def fit(
    images: Images,
    *,
    model: str = "local",
    preset: str = "default",
    time_budget: float | None = None,
    seed: int = 0,
    semantic: bool | str | None = None,
    kind: Kind | None = None,
    device: str = "auto",
) -> Baseline:
    """Learn what normal looks like. Give a camera's frames in time order.

    Uploads and parts get pretrained features unless `semantic` is False. It may also name a backbone.
    """
    from oddframe.baselines.fitting.images import fit_images

    found = list(each_image(images))
    unreadable: list[str] = []
    file = fit_images(
        [image for _, image in found],
        ImageSettings(),
        model=model,
        preset=preset,
        time_budget=time_budget,
        seed=seed,
        device=device,
        semantic=stored.DEFAULT_BACKBONE if semantic is True else semantic or None,
        features=semantic is None,
        kind=kind,
        unreadable=lambda index, error: unreadable.append(f"{found[index][0] or index}: {error}"),
    )
    if unreadable:
        warn(
            f"{len(unreadable)} images could not be read and were passed over, such as {unreadable[0]}",
            stacklevel=2,
        )
    if problem := file.summary.without_features:
        warn(f"the baseline has no pretrained features, and goes by pixels alone: {problem}", stacklevel=2)
    return Baseline(file, device)


def load(path: str | os.PathLike[str], *, device: str = "auto") -> Baseline:
    return Baseline(stored.Baseline.load(Path(path)), device)
