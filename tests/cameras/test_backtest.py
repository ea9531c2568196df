"""The command, with a real baseline, on a simulated camera."""

import json
import os

import av
import numpy as np
import pytest
from click.testing import CliRunner

from oddframe.baselines.fitting.frames import fit
from oddframe.cli.main import main
from oddframe.demo import faults
from oddframe.demo.cameras import Camera
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.baselines import prepared

CAMERA = Camera("dock")
FAULTS = [None] * 20 + ["blur"] * 50 + [None] * 70 + ["frozen"] * 50 + [None] * 70 + ["black"] * 40


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "dock.baseline"
    fit(prepared(map(CAMERA.frame, range(150))), Preprocessing(), device="cpu").save(path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("dock")
    for number, fault in enumerate(FAULTS):
        (path / f"{number}.jpg").write_bytes(CAMERA.frame(200 + number, fault))
        os.utime(path / f"{number}.jpg", (1_700_000_000 + number / 10,) * 2)
    return path


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def rows(*arguments):
    result = run("backtest", *arguments, "--format", "jsonl")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_files_the_live_agent_and_stored_scores_give_one_alert_a_fault(baseline, folder, tmp_path):
    blurred, frozen, black = replayed = rows(folder, "--baseline", baseline)
    assert [row["reason"] for row in replayed] == ["blurred", "frozen", "flat"]
    assert 20 <= blurred["fired_frame"] < 70 <= blurred["resolved_frame"] < 140
    assert 140 <= frozen["fired_frame"] < 190 <= frozen["resolved_frame"] < 260
    assert (black["kind"], black["resolved_frame"]) == ("flat", None)

    db = f"sqlite:///{tmp_path / 'live.db'}"
    assert run("run", "--folder", folder, "--baseline", baseline, "--db", db, "--until-idle").exit_code == 0
    live = [json.loads(line) for line in run("alerts", "--db", db, "--format", "jsonl").stdout.splitlines()]
    assert [row["evidence"] for row in reversed(live)] == [row["evidence"] for row in replayed]
    assert [{key: row[key] for key in blurred} for row in rows("--db", db)] == replayed


def test_a_video_is_replayed_on_its_own_clock_under_the_files_rules(baseline, tmp_path):
    with av.open(tmp_path / "dock.mkv", "w") as container:
        stream = container.add_stream("ffv1", 2, width=320, height=240, pix_fmt="bgr0")
        for number in range(20):
            pixels = faults.darker(CAMERA.pixels(number), number >= 5)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())
    config = tmp_path / "rules.toml"
    config.write_text('[[rules]]\nkind = "threshold"\nscore = "brightness"\nbelow = -0.3\nduration = "3s"\n')
    (row,) = rows(tmp_path / "dock.mkv", "--baseline", baseline, "--config", config)
    assert (row["kind"], row["fired_frame"]) == ("threshold", 11)


def test_unreadable_files_keep_their_numbers_and_count_as_rejects(baseline, tmp_path):
    for number in range(15):
        (tmp_path / f"{number}.jpg").write_bytes(CAMERA.frame(number) if number < 3 else b"not a picture")
    assert [(row["kind"], row["fired_frame"]) for row in rows(tmp_path, "--baseline", baseline)] == [
        ("rejects", 12)
    ]


def test_mistakes_are_named(baseline, folder, tmp_path):
    (tmp_path / "empty.mp4").touch()
    for arguments, complaint in [
        ([folder, "--file-times", "--fps", "1"], "--file-times"),
        ([tmp_path / "gone.mp4", "--baseline", baseline], "does not exist"),
        ([tmp_path / "empty.mp4", "--baseline", baseline], "as a video"),
        ([folder, "--baseline", baseline, "--fps", "nan"], "--fps"),
        (["--db", f"sqlite:///{tmp_path / 'none.db'}"], "none.db"),
    ]:
        result = run("backtest", *arguments)
        assert result.exit_code != 0 and complaint in result.stderr
