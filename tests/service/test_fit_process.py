import numpy as np
import pytest

from oddframe.baselines.file import Baseline
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.service.learner import fit_samples
from oddframe.store.samples import Sample
from tests.support.baselines import normal_images, prepared


def test_frames_kept_before_an_upgrade_are_learnt_with_the_codecs_of_today():
    images = normal_images(100)
    stale = prepared(images)
    for frame in stale:
        frame.lengths += 1
    rows = [Sample(0, 0, 0, True, 0, Preprocessing().model_dump_json(), frame.to_bytes()) for frame in stale]
    learnt = Baseline.from_bytes(
        fit_samples(rows, {"time_budget": 2, "device": "cpu", "kind": None})
    ).summary.scene.lengths
    today = np.mean([frame.lengths[0] for frame in prepared(images)], axis=0)
    assert list(learnt.values()) == pytest.approx(today, abs=0.3)
