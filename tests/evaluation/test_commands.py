import json
import re
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from oddframe.cli.main import main
from oddframe.config.settings import validate
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.data import noise_images

MARKUP = "<script>$x^$ & 雪"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    tiny_baseline().save(folder / "baseline")
    np.save(folder / "normal.npy", normal_images(60, seed=5))
    np.save(folder / "same.npy", normal_images(40, seed=6))
    (folder / MARKUP).mkdir()
    for index, image in enumerate(noise_images(10)):
        Image.fromarray(image).save(folder / MARKUP / f"{index}.png")
    (folder / MARKUP / "broken.png").write_text("not a picture")
    return folder


@pytest.fixture
def oddframe(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda command, *more: CliRunner().invoke(
        main, [*command.split(), "--baseline", "baseline", *more]
    )


def test_rows_cover_every_score_and_the_report_stands_alone(oddframe, folder):
    command = "evaluate --normal normal.npy --odd same.npy --format jsonl --report report.html"
    result = oddframe(f"{command} --false-negative-rate 0.1", "--odd", MARKUP)
    rows = {(row["odd"], row["score"]): row for row in map(json.loads, result.stdout.splitlines())}
    compressors = tiny_baseline().preprocessing.compressors
    scores = {"surprise", "s", "nll", "t", "complexity", *(f"{k}_{c}" for k in "sl" for c in compressors)}
    assert rows.keys() == {(odd, score) for odd in ("same.npy", MARKUP) for score in scores}
    assert (rows[MARKUP, "surprise"]["auroc"], rows[MARKUP, "surprise"]["fpr_at_95"]) == (1, 0)
    assert 0.3 < rows["same.npy", "surprise"]["auroc"] < 0.7
    assert re.search(r"Left out 1 of 11 images.*broken\.png", result.stderr)
    assert "[[rules]]" in result.stderr

    page = (folder / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;$x^$ &amp; 雪" in page
    assert all(link.startswith(("data:image/", "#")) for link in re.findall(r'\s(?:src|href)="([^"]*)', page))
    assert page.count("<img") == 2 + 3 * 8


def test_printed_rule_loads_and_flags_the_images_that_it_says(oddframe):
    printed = oddframe(
        "evaluate --normal normal.npy --odd same.npy --false-positive-rate 0.1 --score s"
    ).stdout
    pasted = printed[printed.index("# Flags") :]
    (rule,) = (rule for rule in validate(tomllib.loads(pasted), "pasted").rules if rule.kind == "threshold")
    scored = map(json.loads, oddframe("score normal.npy --format jsonl").stdout.splitlines())
    assert sum(row[rule.score] > rule.above for row in scored) == 5
    assert "Flags 5 of 60 normal" in pasted


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--odd", "missing"], "missing does not exist"),
        (["--odd", f"{MARKUP}/broken.png"], "no image of"),
        (["--odd", "same.npy", "--score", "detail_s"], "too small to have detail_s"),
        (["--odd", "same.npy", "--report", "nowhere/report.html"], "no folder nowhere"),
        (["--odd", "same.npy", "--false-positive-rate", "nan"], "between 0 and 1"),
        (["--odd", "same.npy", "--false-positive-rate", ".1", "--false-negative-rate", ".1"], "give one of"),
    ],
)
def test_bad_input_is_named(oddframe, options, complaint):
    result = oddframe("evaluate --normal same.npy", *options)
    assert result.exit_code != 0
    assert complaint in result.stderr


def test_sample_draws_the_same_grid_for_a_seed(oddframe, folder):
    def grid(seed):
        assert oddframe(f"sample --out grid.png --count 3 --seed {seed}").exit_code == 0
        return np.asarray(Image.open(folder / "grid.png"))

    first = grid(1)
    assert first.shape == (201, 201, 3)
    assert first[3:99, 3:99].std() > 1
    assert np.array_equal(first, grid(1))
    assert not np.array_equal(first, grid(2))
