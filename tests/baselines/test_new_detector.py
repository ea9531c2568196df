"""The manual's example of a detector, taken from the manual."""

import numpy as np
import pytest
import torch

from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.frames import fit
from oddframe.baselines.scorer import Scorer
from oddframe.detectors import base
from oddframe.errors import BaselineError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import DETECTORS
from tests.support.baselines import normal_images, prepared
from tests.support.data import ROOT


def test_a_detector_needs_only_its_class_and_one_line(monkeypatch):
    manual = (ROOT / "docs" / "development.md").read_text().split("## Adding a detector")[1]
    names = {**vars(base), "torch": torch}
    exec(manual.split("```python")[1].split("```")[0], names)
    monkeypatch.setattr(base, "Redness", names["Redness"], raising=False)
    monkeypatch.setitem(DETECTORS, "redness", ("oddframe.detectors.base:Redness", ("uploads",)))
    data = fit(prepared(normal_images(80)), Preprocessing(), time_budget=2, device="cpu").to_bytes()
    baseline = Baseline.from_bytes(data)
    assert (baseline.summary.kind, baseline.summary.detectors) == ("uploads", ("scene", "redness"))

    scorer, frames = Scorer(baseline, "cpu"), prepared(normal_images(20, seed=2))
    usual = np.median([score.surprise for score in scorer.score(frames)])
    scorer.detectors["redness"].usual += 100
    assert np.median([score.surprise for score in scorer.score(frames)]) > usual + 2

    monkeypatch.delitem(DETECTORS, "redness")
    with pytest.raises(BaselineError, match=r"'redness'.*upgrade oddframe"):
        Scorer(baseline, "cpu")
