import io

import numpy as np
from PIL import Image

from oddframe.reports.heatmap import heat_map
from tests.support.baselines import normal_images
from tests.support.command import oddframe, rows
from tests.web.fleet import thumbnail


def colourfulness(png):
    return np.ptp(np.asarray(Image.open(png)), axis=2)


def test_heat_is_not_stretched_so_a_calm_frame_looks_calm():
    drawn = [colourfulness(io.BytesIO(heat_map(thumbnail(), bytes([level]) * 1024))) for level in (0, 8, 160)]
    assert drawn[0].max() == 0 and drawn[1].max() < 10 and drawn[2].min() > 100


def test_explain_marks_the_odd_part_and_says_why(baseline_file, tmp_path):
    (image,) = normal_images(1, seed=7)
    image[:14, 18:] = np.random.default_rng(0).integers(0, 256, (14, 14, 3))
    Image.fromarray(image).save(path := tmp_path / "odd.png")
    (row,) = rows("explain", path, "--baseline", baseline_file, "--out", out := tmp_path / "heat.png")
    assert row["surprise"] > 2 and row["reason"] != "looks normal" and row["evidence"]
    drawn = colourfulness(out)
    assert drawn.shape == (320, 320) and drawn[:140, 180:].mean() > 5 * drawn[180:, :140].mean() + 20


def test_explain_names_a_file_that_is_no_image_and_overwrites_no_input(baseline_file, tmp_path):
    (path := tmp_path / "notes.png").write_text("not an image")
    for out, said in ((tmp_path / "heat.png", "notes.png: "), (path, "would overwrite an input")):
        done = oddframe("explain", path, "--baseline", baseline_file, "--out", out, check=False)
        assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == [path]
