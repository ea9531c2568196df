"""Frames that wait for a baseline: all are scored, their number is bounded, and their pixels do not linger."""

import os
import signal
import threading
import time

import psutil
import pytest

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.service import learner
from oddframe.service.metrics import Metrics
from oddframe.store import retention
from tests.support.agents import count, drain, live, query, toml, write_files
from tests.support.command import Running, oddframe, rows
from tests.support.processes import wait_until

LEARN = {"frames": 100, "time_budget": 2}


@pytest.fixture
def fits(monkeypatch, baseline):
    """Each fit gives the ready-made baseline, once the returned event is set."""
    may_end = threading.Event()
    monkeypatch.setattr(learner.Learner, "_fitted", lambda *_: may_end.wait(120) and baseline)
    yield may_end
    may_end.set()


def test_the_input_pauses_for_a_slow_fit_and_every_frame_is_scored(db, tmp_path, normal, fits, monkeypatch):
    monkeypatch.setattr("oddframe.service.live_sources._REFRESH_SECONDS", 0)
    for index in range(3):
        write_files(tmp_path / "in" / f"cam-{index}", normal[:200])
    metrics = Metrics()
    with live(db, tmp_path / "in", metrics=metrics, learn=LEARN | {"waiting": 20}, batch={"count": 10}):
        try:
            wait_until(lambda: metrics.registry.get_sample_value("oddframe_paused"))
            monkeypatch.setattr("oddframe.service.metrics._STALLED_AFTER", 2.5)
            time.sleep(3)
            assert "batch" not in (metrics.stalled() or "")
            assert count(db) == count(db, "samples") <= 100 + 20 + 3 * 10
        finally:
            fits.set()
        wait_until(lambda: query(db, "SELECT sum(scored), sum(warming) FROM hours") == [(600, 0)])
    assert count(db, "samples") == 0


def test_sources_that_are_still_collecting_never_pause_the_input_and_are_fitted_at_its_end(
    lite, tmp_path, normal, fits
):
    fits.set()
    for index in range(8):
        write_files(tmp_path / "in" / f"cam-{index}", normal[: 70 if index else 59])
    drain(lite, tmp_path / "in", learn=LEARN | {"waiting": 0}, batch={"count": 50})
    assert (count(lite, "frame_scores"), count(lite, "samples")) == (7 * 70, 59)


def test_the_end_of_an_input_hurries_its_own_sources_alone(lite, tmp_path, normal, fits):
    fits.set()
    write_files(tmp_path / "cam", normal[:70])
    with live(lite, tmp_path / "cam"):
        wait_until(lambda: count(lite) == 70)
    write_files(tmp_path / "cam-2", normal[:1])
    drain(lite, tmp_path / "cam-2")
    assert count(lite, "frame_scores") == 0
    drain(lite, tmp_path / "cam")
    assert count(lite, "frame_scores") == 70


def test_the_end_of_a_recording_is_no_silence_while_its_fit_runs(lite, tmp_path, normal, fits, monkeypatch):
    monkeypatch.setattr("oddframe.service.rule_runner._TICK_EVERY", 0)
    for name, length in {"long": 70, "short": 40}.items():
        write_files(tmp_path / "in" / name, normal[:length])
        for index in range(length):
            os.utime(tmp_path / "in" / name / f"{index}.png", (1e9 + 10 * index,) * 2)
    monkeypatch.setattr(fits, "wait", lambda _: time.sleep(2.5) or True)
    drain(lite, tmp_path / "in")
    assert (count(lite, "frame_scores"), count(lite, "alerts WHERE kind = 'silent'")) == (70, 0)


@pytest.mark.parametrize("cause", ["keep = false", "retire", "reset", "retention"])
def test_collected_pixels_are_deleted(lite, tmp_path, normal, cause):
    write_files(folder := tmp_path / "cam", normal[:20])
    drain(lite, folder)
    assert count(lite, "samples") == 20
    if cause == "keep = false":
        drain(lite, folder, pictures={"keep": False})
    elif cause == "retention":
        retention.step(lite, RetentionSettings(), PictureSettings(), time.time() + 1e8)
    else:
        oddframe(*["baselines"] * (cause == "reset"), cause, "cam", "--db", lite.url)
    assert count(lite, "samples") == 0


def test_frames_held_in_memory_show_as_progress_and_are_dropped_by_a_reset(lite, tmp_path, normal):
    def note():
        return [row["note"] for row in rows("sources", "--db", lite.url)]

    write_files(folder := tmp_path / "cam", normal[:20])
    with live(lite, folder, pictures={"keep": False}):
        wait_until(lambda: count(lite) == 20)
        assert note() == ["learning: 20 frames collected"]
        oddframe("baselines", "reset", "cam", "--db", lite.url)
        assert note() == ["learning: 0 frames collected"]


def test_no_process_outlives_a_kill_during_a_fit(lite, tmp_path, normal):
    write_files(tmp_path / "cam", normal[:100])
    config = toml(tmp_path / "oddframe.toml", learn={"frames": 100}, workers=1)
    with Running("run", "--folder", tmp_path / "cam", "--db", lite.url, "--config", config) as agent:

        def fitting():
            return [p for p in agent.family()[1:] if any("libtorch" in m.path for m in p.memory_maps())]

        wait_until(lambda: "learning a baseline" in agent.log)
        (fitter,) = wait_until(fitting)
        family = agent.family()[1:]
        agent.kill()
    try:
        wait_until(lambda: not any(map(alive, family)), 30)
    finally:
        if alive(fitter):
            fitter.send_signal(signal.SIGKILL)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
