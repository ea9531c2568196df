from contextlib import closing

import numpy as np
import pytest

from oddframe.imaging.preprocessing import Preprocessing
from oddframe.service.fit_process import FitProcess
from tests.support.baselines import normal_images, prepared


def test_frames_kept_before_an_upgrade_are_learnt_with_the_codecs_of_today():
    images = normal_images(100)
    stale = prepared(images)
    for frame in stale:
        frame.lengths += 1
    with closing(FitProcess()) as process:
        process.begin([frame.to_bytes() for frame in stale], Preprocessing(), 60, "cpu")
        learnt = process.result(wait=120).summary.scene.lengths
    today = np.mean([frame.lengths[0] for frame in prepared(images)], axis=0)
    assert list(learnt.values()) == pytest.approx(today, abs=0.3)
