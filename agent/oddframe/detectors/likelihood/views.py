"""Judges a view by the joint distribution of its NLL, its compressed lengths and its colours."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from oddframe.detectors.base import Batch, Detector, Output, Training
from oddframe.detectors.likelihood.clusters import Clusters
from oddframe.detectors.surprise import holdout
from oddframe.detectors.surprise.combination import Term

_FLOOR, _SEQUENTIAL_FLOOR = 0.03, 0.06
"""The least standard deviation of a statistic. A clip's own is too small for what its camera sees later."""


class SceneView(Detector):
    term: ClassVar[Term] = Term("pixels", 0.4, (0.4, 1.0))

    def calibrate(self, training: Training, batch: Batch) -> Output | None:
        rows, split = self._rows(batch), training.split.of(training.judged)
        if not holdout.can_cross_fit(~rows[:, 0].isnan().numpy() & training.complete[training.judged], split):
            return None
        distinct = len({frame.digest for frame in batch.frames}) / len(batch.frames)
        worth = min(distinct, holdout.worth(batch.readings.scene.numpy()) if training.sequential else 1.0)
        floor = _SEQUENTIAL_FLOOR if training.sequential else _FLOOR

        def fit(some: Tensor) -> Clusters:
            return Clusters.fit(some, max(worth * len(some), 2), floor, training.generator)

        (self.centres, self.whitening), oddness = holdout.cross_fit(fit, Clusters.distance, rows, split)
        return Output(oddness=oddness)

    def score(self, batch: Batch) -> Output:
        return Output(oddness=np.asarray(Clusters(self.centres, self.whitening).distance(self._rows(batch))))

    def _rows(self, batch: Batch) -> Tensor:
        return batch.readings.detail if self.reads_detail else batch.readings.scene


class DetailView(SceneView):
    term = SceneView.term._replace(optional=True)
    reads_detail = True
