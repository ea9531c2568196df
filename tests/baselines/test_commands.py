import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from oddframe.baselines.file import Baseline
from oddframe.cli.main import main
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.data import noise_images


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def stack(tmp_path):
    np.save(tmp_path / "normal.npy", normal_images(70))
    return tmp_path / "normal.npy"


def test_fit_passes_over_an_unreadable_file_and_applies_the_mask(tmp_path, stack, brief):
    (tmp_path / "[bad].png").write_bytes(b"not an image")
    (tmp_path / "c.toml").write_text('[images.masks]\n"dock-*" = [[0, 0, 0.5, 0.25]]')
    options = "--out", tmp_path / "b", "--source", "dock-1", "--config", tmp_path / "c.toml"
    done = run("fit", stack, tmp_path / "[bad].png", *options)
    assert done.exit_code == 0
    assert "[bad].png" in done.stderr
    assert "1 could not be read" in done.stdout
    baseline = Baseline.load(tmp_path / "b")
    assert ("model beats the compressors" in done.stdout) == baseline.summary.beats_compressors
    assert baseline.summary.images == 70
    assert baseline.preprocessing.mask == ((0, 0, 0.5, 0.25),)


def test_too_few_readable_images_write_no_file(tmp_path):
    for index in range(60):
        (tmp_path / f"{index}.png").write_bytes(b"not an image")
    done = run("fit", tmp_path, "--out", tmp_path / "b")
    assert done.exit_code == 1
    assert "0 readable images are too few" in done.stderr
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize("out", ["absent/b", "."])
def test_an_unwritable_path_fails_before_anything_is_read(tmp_path, out):
    done = run("fit", tmp_path / "no images", "--out", tmp_path / out)
    assert done.exit_code == 1
    assert "cannot write" in done.stderr


def test_fit_does_not_overwrite_its_input(stack):
    done = run("fit", stack, "--out", stack)
    assert done.exit_code == 1
    assert np.load(stack).shape == (70, 32, 32, 3)


def test_score_prints_a_row_an_image_in_order(tmp_path):
    tiny_baseline().save(tmp_path / "b")
    Image.fromarray(normal_images(1)[0]).save(tmp_path / "2.png")
    (tmp_path / "3.png").write_bytes(b"not an image")
    Image.fromarray(noise_images(1)[0]).save(tmp_path / "10.png")
    done = run("score", tmp_path, "--baseline", tmp_path / "b", "--format", "jsonl")
    normal, broken, noise = rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["id"] for row in rows] == [str(tmp_path / f"{name}.png") for name in (2, 3, 10)]
    assert list(normal) == ["id", "nll", "complexity", "s", "surprise", "error"]
    assert normal["s"] == normal["nll"] - normal["complexity"] < 0 < noise["s"]
    assert broken["error"]
    assert broken["s"] is None
