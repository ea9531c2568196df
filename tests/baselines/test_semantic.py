import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.images import ImageSettings
from oddframe.detectors.features import backbone
from oddframe.errors import BaselineError
from tests.support.baselines import normal_images, prepared
from tests.support.data import noise_images


def transformer(folder, seed=0):
    torch.manual_seed(seed)
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 56}
    transformers.Dinov2Model(transformers.Dinov2Config(**size)).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def forget_backbones():
    backbone.embedder.cache_clear()


@pytest.fixture
def baseline(tmp_path, brief, monkeypatch):
    monkeypatch.setattr("oddframe.detectors.features.neighbours.MOST_IMAGES", 100)
    folder = transformer(tmp_path / "backbone")
    return fit_images(normal_images(400, seed=0), ImageSettings(), semantic=str(folder), device="cpu")


def test_pretrained_features_join_a_calibrated_surprise(baseline):
    assert baseline.summary.witnesses == ("scene", "meaning")
    assert len(baseline.part("meaning")["directions"]) == 100
    scorer = Scorer(baseline, "cpu")
    assert Scorer(baseline, "cpu").detectors["meaning"]._embed is scorer.detectors["meaning"]._embed
    *normal, noise = (
        score.surprise for score in score_images([*normal_images(100), *noise_images(1)], scorer)
    )
    assert 0.1 < np.median(normal) < 0.5
    assert noise > max(3, *normal)
    # As in a baseline of format 1, which cannot go by pixels alone.
    scorer._plain = None
    with pytest.raises(BaselineError, match="large=224"):
        scorer.score(prepared(normal_images(1)))


def test_other_weights_are_refused_and_a_copy_of_the_right_ones_serves(baseline, tmp_path, monkeypatch):
    shutil.copytree(tmp_path / "backbone", tmp_path / "copy")
    transformer(tmp_path / "backbone", seed=1)
    backbone.embedder.cache_clear()
    with pytest.raises(BaselineError, match=backbone.FOLDER_VARIABLE):
        Scorer(baseline, "cpu")
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(tmp_path / "copy"))
    (score,) = score_images(normal_images(1), Scorer(baseline, "cpu"))
    assert score.surprise < 3


def test_a_convolutional_backbone_gives_a_row_an_image(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    embed = backbone.embedder(backbone.pin(str(tmp_path)), torch.device("cpu"))
    assert embed(normal_images(5, side=224)).shape == (5, 8)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(BaselineError, match="does not work as a backbone"):
        fit_images(normal_images(60), ImageSettings(), semantic=str(tmp_path))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path):
    transformer(tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(BaselineError, match=r"oddframe\[semantic\]"):
        fit_images(normal_images(60), ImageSettings(), semantic=str(tmp_path))


def test_plain_fitting_and_scoring_import_nothing_of_the_hub():
    code = (
        "import sys, oddframe.baselines.fitting.images, oddframe.baselines.scorer; "
        "assert not {'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
