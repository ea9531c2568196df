"""An agent that learns sources which are no cameras."""

import os
import time

import pytest

from oddframe.baselines.fitting.images import fit_images
from oddframe.config.images import ImageSettings
from oddframe.records import Frame, Position
from oddframe.service import features
from oddframe.store import baselines, metadata, top
from tests.support.agents import count, drain, live, pngs, query, write_files
from tests.support.backbones import fill_cache
from tests.support.baselines import camera_frames, normal_images, part_images
from tests.support.command import oddframe
from tests.support.data import image_set
from tests.support.processes import wait_until

LEARN = {"frames": 100, "time_budget": 8}


def summaries(db):
    with db.read() as connection:
        return {each.source: each.summary for each in baselines.listing(connection) if each.state == "active"}


def lacking(db):
    with db.read() as connection:
        return metadata.get(connection, metadata.WITHOUT_FEATURES)


def test_warming_up_raises_nothing_and_slow_sources_keep_their_kind(lite, tmp_path, data, hub_cache):
    parts = (sorted((data / "parts" / name / "train").iterdir())[:90] for name in ("bottle", "transistor"))
    bottles, transistors = ([path.read_bytes() for path in paths] for paths in parts)
    streams = {
        "bottle": bottles,
        "transistor": transistors,
        "shop": pngs(image_set("fashionmnist_test")[:90]),
    }
    for name, images in streams.items():
        write_files(tmp_path / "in" / name, images)
        for number in range(90):
            os.utime(tmp_path / "in" / name / f"{number}.png", (time.time() - 60 * (90 - number),) * 2)
    drain(lite, tmp_path / "in", learn={"time_budget": 2, "features": False})
    found = {name: (each["kind"], each["images"] > 75) for name, each in summaries(lite).items()}
    assert found == {"bottle": ("parts", True), "transistor": ("parts", True), "shop": ("uploads", True)}
    assert not query(lite, "SELECT reason FROM alerts WHERE kind <> 'silent'")
    assert not lacking(lite)
    with lite.read() as connection:
        assert len(top.top(connection, 100, names=["bottle"])) == 90


def test_each_source_gets_the_features_of_its_kind_and_its_settings(db, tmp_path, hub_cache):
    fill_cache(hub_cache)
    uploads = pngs(normal_images(110, side=64))
    streams = {
        "form": uploads,
        "off": uploads,
        "gate": pngs(camera_frames(110)),
        "line": pngs(part_images(110)),
    }
    for name, images in streams.items():
        write_files(tmp_path / "in" / name, images)
    own = {"o*": {"features": False, "kind": "parts"}}
    drain(db, tmp_path / "in", learn=LEARN | {"time_budget": 2, "sources": own})
    kinds = {name: each["kind"] for name, each in summaries(db).items()}
    assert kinds == {"form": "uploads", "off": "parts", "gate": "camera", "line": "parts"}
    rows = query(db, "SELECT source, count(*) FROM frame_scores WHERE pretrained GROUP BY source")
    assert (dict(rows), count(db, "frame_scores")) == ({"form": 110, "line": 110}, 440)
    assert query(db, "SELECT max(length(views)) FROM looks")[0][0] < 20_000


@pytest.mark.parametrize("alerting", [False, True])
def test_with_no_hub_it_goes_on_with_pixels_and_learns_again_once_there_is_one(
    lite, tmp_path, hub_cache, monkeypatch, alerting
):
    images, folder = normal_images(260, side=64), tmp_path / "in" / "form"
    if alerting:
        images[100:] //= 4
    write_files(folder, pngs(images[:160]))
    drain(lite, folder.parent, learn=LEARN)
    assert count(lite, "frame_scores") == 160
    assert "hub did not give it" in lacking(lite)["form"]
    assert (
        "no pretrained features"
        in oddframe("sources", "--db", f"sqlite:///{tmp_path}/oddframe.db", "--format", "csv").stdout
    )

    fill_cache(hub_cache)
    monkeypatch.setattr(features, "RETRY_SECONDS", 0)
    drain(lite, folder.parent, learn=LEARN)
    write_files(folder, pngs(images[160:]), 160)
    drain(lite, folder.parent, learn=LEARN)
    # What an open alert is about must not be learnt as normal.
    assert ("meaning" in summaries(lite)["form"]["witnesses"]) != alerting
    assert bool(lacking(lite)) == alerting


def test_a_live_agent_that_is_behind_scores_every_frame_and_says_which_had_features(
    lite, tmp_path, hub_cache, monkeypatch
):
    fill_cache(hub_cache)
    monkeypatch.setattr(features, "_MOST_SAVED_FRAMES", 0)
    monkeypatch.setattr(features, "_FRAMES_A_BATCH", 2)
    baseline = fit_images(normal_images(100, seed=0, side=64), ImageSettings(), time_budget=2, device="cpu")
    write_files(tmp_path / "in" / "form", pngs(normal_images(150, side=64)))
    with live(lite, tmp_path / "in", baseline):
        wait_until(lambda: count(lite, "frame_scores") == 150)
    assert 0 < count(lite, "frame_scores WHERE pretrained") < 150


def test_under_load_a_repeatable_sample_gets_features(monkeypatch):
    monkeypatch.setattr(features.time, "monotonic", lambda: 0.0)
    frames = [Frame(Position("kafka", "t", 0, offset, 0), 0, "form", 0, 0) for offset in range(500)]
    allowance = features.Allowance()
    burst, _, behind, again = (allowance.passed_over(frames) for _ in range(4))
    assert (len(burst), len(behind)) == (0, 468)
    assert behind == again
    assert 8 < sum(place not in behind for place in range(250)) < 24
    assert not allowance.passed_over(frames[:32])
