import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddframe.baselines import file as baseline_module
from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.frames import fit
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.errors import BaselineError
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.baselines import normal_images, prepared, tiny_baseline

FIXTURES = Path(__file__).parents[1] / "fixtures"


def with_png_lengths_moved(shift):
    manifest = tiny_baseline().manifest
    codecs = manifest.codecs | {"png": [length + shift for length in manifest.codecs["png"]]}
    return Baseline.assemble(manifest.model_copy(update={"codecs": codecs, "codecs_from": "2020.1.1"}), {})


def test_saving_changes_nothing_and_loading_needs_no_torch(tmp_path):
    tiny_baseline().save(tmp_path / "b")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]
    code = (
        "import sys; from oddframe.baselines.file import Baseline; "
        "print(Baseline.load(sys.argv[1]).hash, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "b"], text=True)
    assert printed.split() == [tiny_baseline().hash, "False"]


@given(st.integers(0, 9000) | st.integers(0, 10**6), st.integers(1, 255))
def test_no_changed_byte_changes_a_baseline_unnoticed(place, change):
    data = bytearray(tiny_baseline().to_bytes())
    data[place % len(data)] ^= change
    try:
        loaded = Baseline.from_bytes(bytes(data))
    except BaselineError:
        return
    # JSON has other ways to write the same white space.
    assert loaded.manifest == tiny_baseline().manifest
    for part in ("model", "scene", "surprise", "look", "heat"):
        np.testing.assert_equal(loaded.part(part), tiny_baseline().part(part))


@given(st.binary(max_size=64) | st.integers(0, 20_000).map(lambda end: tiny_baseline().to_bytes()[:end]))
def test_other_bytes_are_refused(data):
    with pytest.raises(BaselineError, match="damaged or is not a baseline"):
        Baseline.from_bytes(data)


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    data = tiny_baseline().to_bytes()
    monkeypatch.setattr(baseline_module, "FORMAT", baseline_module.FORMAT - 1)
    with pytest.raises(BaselineError, match="upgrade oddframe"):
        Baseline.from_bytes(data)


def test_a_codec_that_has_changed_names_the_release_to_install():
    assert with_png_lengths_moved(0.01)
    with pytest.raises(BaselineError, match=r"png lengths differ by 0\.20.*imagecodecs==2020\.1\.1"):
        with_png_lengths_moved(0.2)


def test_a_baseline_with_one_wavelet_level_is_scored_with_one():
    images, shallow = normal_images(100), Preprocessing(wavelets=1)
    data = fit(frames := prepared(images, shallow), shallow, device="cpu").to_bytes()
    assert b"wavelets" not in data
    (score,) = score_images(images[:1], Scorer(Baseline.from_bytes(data), "cpu"))
    assert list(score.scene.lengths.values()) == pytest.approx(frames[0].lengths[0])
    assert list(score.scene.lengths.values()) != pytest.approx(prepared(images[:1])[0].lengths[0])


def test_missing_and_unwritable_paths_are_named(tmp_path):
    with pytest.raises(BaselineError, match=r"cannot read the baseline .*absent"):
        Baseline.load(tmp_path / "absent")
    with pytest.raises(BaselineError, match=r"cannot write .*absent"):
        tiny_baseline().save(tmp_path / "absent" / "b")


def test_a_format_2_baseline_still_gives_its_scores_and_looks():
    scorer = Scorer(Baseline.load(FIXTURES / "format-2.baseline"), "cpu")
    with np.load(FIXTURES / "format-2-images.npz") as images:
        scores = list(score_images(images.values(), scorer))
    for score, then in zip(scores, json.loads((FIXTURES / "format-2-scores.json").read_text()), strict=True):
        assert score.baseline == then["baseline"]
        assert score.scene.nll == pytest.approx(then["nll"], abs=0.002)
        assert score.surprise == pytest.approx(then["surprise"], abs=0.1)
    assert scorer.first_looks.looks and scorer.first_looks.state().view.fixed


def test_a_format_2_baseline_still_halves_a_large_frame():
    scorer = Scorer(Baseline.load(FIXTURES / "format-2-large.baseline"), "cpu")
    (score,) = score_images([FIXTURES / "format-2-large.jpg"], scorer)
    assert (score.width, score.height, list(score.detail.lengths)) == (1920, 1080, ["jpeg2000", "webp"])
    assert (score.scene.nll, score.detail.nll) == pytest.approx((2.721, 1.474), abs=0.005)
    assert score.surprise == pytest.approx(0.37, abs=0.1)


def test_a_format_1_baseline_still_gives_its_scores():
    """These files are never regenerated: a change that fails here needs a new format, and must still read this one."""
    scorer = Scorer(Baseline.load(FIXTURES / "format-1.baseline"), "cpu")
    with np.load(FIXTURES / "format-1-images.npz") as images:
        scores = list(score_images(images.values(), scorer))
    assert scorer.baseline.summary.witnesses == ("scene", "detail", "upright")
    for score, then in zip(scores, json.loads((FIXTURES / "format-1-scores.json").read_text()), strict=True):
        assert score.baseline == then["baseline"]
        assert score.scene.nll == pytest.approx(then["nll"], abs=0.002)
        assert (score.detail and score.detail.nll) == pytest.approx(then["detail_nll"], abs=0.002)
        # Lengths, and so surprise, may move a little with the codecs' releases.
        assert score.scene.s == pytest.approx(then["s"], abs=0.03)
        assert score.surprise == pytest.approx(then["surprise"], abs=0.1)
