import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from oddframe.cli.main import main
from oddframe.store.database import Database
from tests.support.agents import count, drain, pngs, write_files
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.command import oddframe, rows
from tests.support.rows import scored, source_ids, store

HOSTILE = ["=cmd()", "<script>", "'; --", "\x1b[2Jclear"]


@pytest.fixture
def url(tmp_path):
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as db:
        store(db, [scored(source, 1e9 + source, float(source)) for source in source_ids(db, *HOSTILE)])
        return db.url


@pytest.mark.parametrize("command", ["top", "alerts", "--help"])
def test_asking_imports_nothing_heavy(url, command):
    arguments = [command] if command == "--help" else [command, "--db", url]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "oddframe", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "kafka", "alembic"}


def test_a_sources_name_stays_text(url):
    assert [row["source"] for row in rows("top", "--db", url)] == HOSTILE[::-1]
    assert [row["source"] for row in rows("top", "--db", url, "--source", "'; --")] == ["'; --"]
    sheet = list(csv.DictReader(io.StringIO(oddframe("top", "--db", url, "--format", "csv").stdout)))
    assert (sheet[-1]["source"], sheet[-1]["s"]) == ("'=cmd()", "-1.0")
    assert "\x1b" not in oddframe("top", "--db", url).stdout


def test_a_mistyped_source_is_an_error_and_not_a_calm_camera(url):
    done = oddframe("top", "--db", url, "--source", "cma", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no source called 'cma'" in done.stderr


@pytest.mark.parametrize("command", ["sample --out", "evaluate --normal a.npy --odd a.npy --report"])
def test_a_baseline_is_not_overwritten_by_what_is_made_from_it(baseline_file, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", normal_images(5))
    shutil.copy(baseline_file, "b")
    assert "would overwrite an input" in CliRunner().invoke(main, f"{command} b --baseline ./b").stderr
    assert (tmp_path / "b").read_bytes() == baseline_file.read_bytes()


@pytest.mark.usefixtures("url")
@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("backtest --baseline b", "--baseline is for IMAGES"),
        ("backtest . --baseline b --since 1h", "--since is for stored scores"),
        ("send . --kafka k --topic t --fps nan", "must be a number"),
        ("send . --kafka k --topic t --fps 1e-300", "not in the range"),
        ("run --folder . --topic t", "both a folder and Kafka"),
        ("run --topic t", "give either"),
        ("run --folder nowhere", "'nowhere' does not exist"),
        ("baselines export <script> --out b", "still warming up"),
    ],
)
def test_a_mistaken_command_is_refused_with_the_reason(tmp_path, monkeypatch, command, complaint):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code != 0
    assert complaint in done.stderr


def test_top_takes_a_window(url):
    window = ("--since", "2001-09-09T01:46:41.5Z", "--until", "2001-09-09T01:46:43.5Z")
    assert [row["surprise"] for row in rows("top", "--db", url, *window)] == [3.0, 2.0]
    assert rows("top", "--db", url, "--since", "1h") == []


def test_the_demo_finds_its_two_faults_and_its_drift_and_nothing_else(demo_db):
    found = {(row["source"], row["state"], row["reason"]) for row in rows("alerts", "--db", demo_db)}
    assert found == {
        ("dock", "firing", "blurred"),
        ("conveyor", "resolved", "partly covered"),
        ("shop", "firing", "orientation changed"),
    }
    assert {row["source"] for row in rows("top", "--db", demo_db, "-k", 2)} == {"dock", "conveyor"}


def test_the_demo_will_not_write_into_a_database_in_use(url):
    assert "needs an empty one" in oddframe("demo", "--exit", "--db", url, check=False).stderr


def test_top_exports_pictures_and_a_sheet_but_not_over_labels(demo_db, tmp_path):
    oddframe("top", "--db", demo_db, "-k", 8, "--export", tmp_path)
    sheet = list(csv.DictReader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines()))
    assert len(sheet) == 8
    assert all((tmp_path / row["picture"]).read_bytes()[:2] == b"\xff\xd8" for row in sheet)
    assert "may hold labels" in oddframe("top", "--db", demo_db, "--export", tmp_path, check=False).stderr


def test_an_image_scores_the_same_from_a_stack_a_file_and_kafka(kafka, topic, baseline_file, tmp_path):
    images = normal_images(30, seed=5, side=96)
    np.save(tmp_path / "stack.npy", images)
    write_files(tmp_path / "files", pngs(images))
    from_files = [row["s"] for row in rows("score", tmp_path / "files", "--baseline", baseline_file)]
    oddframe(
        "send",
        tmp_path / "stack.npy",
        tmp_path / "files",
        "--kafka",
        kafka,
        "--topic",
        topic,
        "--source",
        "gate",
    )
    with Database(f"sqlite:///{tmp_path}/oddframe.db", create=True) as db:
        drain(db, (kafka, topic), tiny_baseline(), batch={"count": 7})
        assert count(db) == 60
    stored = sorted(
        rows("top", "--db", db.url, "-k", 60, "--every-frame", "--source", "gate"),
        key=lambda row: row["kafka_offset"],
    )
    assert [row["s"] for row in stored] == pytest.approx(from_files * 2, abs=0.005)


def test_send_names_the_image_that_is_too_large_and_sends_the_rest(kafka, tmp_path):
    from tests.support.kafka import admin

    with admin(kafka) as client:
        settings = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "400000"}}
        client.create_topics({(topic := tmp_path.name + str(tmp_path.stat().st_mtime_ns)): settings})
    small, large = pngs(
        [normal_images(1)[0], np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)]
    )
    write_files(tmp_path, [small, large, small])
    done = oddframe("send", tmp_path, "--kafka", kafka, "--topic", topic, check=False)
    assert done.returncode == 1
    assert "Sent 2 images" in done.stderr, done.stderr
    assert f"1.png: {len(large)} bytes is more than" in done.stderr
