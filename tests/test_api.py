import dataclasses
import io
import math
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import oddframe
from oddframe.store.database import Database
from tests.support.agents import pngs, write_files
from tests.support.baselines import normal_images
from tests.support.command import rows
from tests.support.data import ROOT, noise_images


@pytest.fixture(scope="module")
def baseline(baseline_file):
    return oddframe.load(baseline_file, device="cpu")


def test_every_form_of_an_image_scores_as_the_command_scores_its_file(baseline, baseline_file, tmp_path):
    (pixels,) = normal_images(1, seed=9, side=48)
    write_files(tmp_path, encoded := pngs([pixels]))
    (row,) = rows("score", tmp_path, "--baseline", baseline_file)
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    path = tmp_path / "0.png"
    forms = [
        path,
        str(path),
        *encoded,
        Image.fromarray(pixels),
        pixels,
        pixels / 255,
        tensor,
        tensor[None] / 255,
    ]
    assert [result.s for result in baseline.score(forms)] == pytest.approx([row["s"]] * len(forms), abs=1e-4)
    assert baseline.score_one(tensor).surprise == pytest.approx(row["surprise"], abs=1e-3)


def test_a_large_batch_keeps_its_order_also_from_a_buffer_that_is_reused(baseline):
    images = normal_images(300, seed=9)

    def capture():
        buffer = np.empty_like(images[0])
        for image in images:
            buffer[:] = image
            yield buffer

    alone = [baseline.score_one(images[index]).s for index in (0, 150, 299)]
    results = baseline.score(capture())
    assert [results[index].s for index in (0, 150, 299)] == pytest.approx(alone, abs=1e-4)
    assert results[299].id == "299"


def test_an_unreadable_image_has_an_error_and_spares_the_others(baseline):
    bad, odd = baseline.score([b"junk", noise_images(1)])
    assert "not an image" in bad.error
    assert math.isnan(bad.surprise)
    assert (odd.error, odd.s > 0, bool(odd.reason)) == (None, True, True)
    with pytest.raises(oddframe.OddframeError, match="not an image"):
        baseline.score_one(b"junk")


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((3, 32, 32), np.uint8), "one image or 3 grey ones"),
        (np.zeros(7), "neither an image"),
        (5, "int is not"),
        (io.BytesIO(b"an open\nfile"), "BytesIO is not"),
    ],
)
def test_what_is_ambiguous_or_no_image_is_refused(baseline, images, message):
    with pytest.raises(oddframe.OddframeError, match=message):
        baseline.score(images)


def test_queries_give_what_the_commands_print(demo_db):
    listed = rows("top", "--db", demo_db, "-k", 3, "--source", "dock")
    found = oddframe.top(demo_db, 3, source="dock", since="1d")
    assert [dataclasses.asdict(frame)["frame"] for frame in found] == [row["frame"] for row in listed]
    firing = oddframe.alerts(demo_db, state="firing")
    assert sorted(alert.reason for alert in firing) == ["blurred", "orientation changed"]


def test_a_time_that_is_a_bare_number_is_refused(tmp_path):
    Database(url := f"sqlite:///{tmp_path}/oddframe.db", create=True).close()
    with pytest.raises(oddframe.OddframeError, match="3600 is neither a datetime"):
        oddframe.alerts(url, since=3600)


def test_the_documented_script_runs_with_no_main_guard(tmp_path):
    write_files(tmp_path / "normal", pngs(normal_images(100)))
    write_files(tmp_path / "today", pngs([*normal_images(299, seed=2), *noise_images(1)]))
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    (tmp_path / "script.py").write_text(f"print('once')\n{script}")
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed.count("once") == 1
    assert "299.png" in printed
