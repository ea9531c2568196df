import numpy as np
import pytest
import sqlalchemy as sa

from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.images import fit_images
from oddframe.config.images import ImageSettings
from oddframe.config.settings import Settings
from oddframe.detectors.reference import Reference
from oddframe.rules.backtest import backtest
from oddframe.store import baselines, observations, tables
from tests.baselines.test_semantic import transformer
from tests.support.agents import count, drain, pngs, query, write_files
from tests.support.baselines import normal_images
from tests.support.command import oddframe, rows
from tests.support.data import noise_images

LEARN = {"frames": 120}


def statuses(db):
    return dict(query(db, sa.select(tables.frames.c.status, sa.func.count()).group_by("status")))


def test_a_source_warms_up_across_a_restart_and_the_frames_that_waited_are_scored(
    db, db_url, tmp_path, normal
):
    write_files(folder := tmp_path / "cam", normal[:50])
    drain(db, folder, learn=LEARN)
    (source,) = rows("sources", "--db", db_url)
    assert (source["state"], source["warming"]) == ("warming up", 50)

    write_files(folder, [*normal[50:200], *pngs(noise_images(40)), *normal[200:400]], first=50)
    drain(db, folder, learn=LEARN)
    (source,) = rows("sources", "--db", db_url)
    assert (source["warming"], source["scored"]) == (0, 440)
    assert statuses(db) == {"scored": 440}
    assert count(db, "frames WHERE collected") == 120
    assert count(db, "samples") == 0
    normal_share = (
        "SELECT avg(CASE WHEN reason = 'looks normal' THEN 1 ELSE 0 END) FROM frame_scores WHERE frame"
    )
    assert count(db, "frame_scores WHERE reason IS NULL") == 0
    assert query(db, f"{normal_share} <= 120")[0][0] > 0.9 and query(
        db, f"{normal_share} BETWEEN 201 AND 240"
    ) == [(0,)]
    oddest = rows("top", "--db", db_url, "-k", 1)[0]["frame"]
    assert query(db, f"SELECT count(*) FROM pictures WHERE frame_id = {oddest}") == [(1,)]

    def reference(digest):
        return Reference.model_validate(baselines.reference(db, digest))

    replayed = backtest(Settings().rules, reference, "cam", observations.stored(db, "cam"))
    assert replayed
    assert query(db, "SELECT id, reason, fired_frame, resolved_frame FROM alerts ORDER BY started_at") == [
        (alert.id, alert.reason, alert.fired_frame, alert.resolved_frame) for alert in replayed
    ]


def test_with_pictures_off_no_pixel_reaches_the_database(lite, tmp_path, normal):
    with lite.write() as connection:
        connection.exec_driver_sql("CREATE TABLE leaks (n)")
        for table, when in {"samples": "length(NEW.content)", "pictures": "1"}.items():
            leak = f"WHEN {when} BEGIN INSERT INTO leaks VALUES (1); END"
            connection.exec_driver_sql(f"CREATE TRIGGER leak_{table} AFTER INSERT ON {table} {leak}")
    write_files(tmp_path / "cam", normal[:150])
    drain(lite, tmp_path / "cam", learn=LEARN, pictures={"keep": False})
    assert statuses(lite) == {"scored": 150}
    assert count(lite, "leaks") == 0


def test_accept_besides_then_roll_back_export_and_import(lite, tmp_path, baseline, baseline_file, normal):
    def run(*arguments):
        return oddframe("baselines", *arguments, "--db", lite.url)

    def active(source="cam"):
        listed = rows("baselines", "list", "--db", lite.url, "--source", source)
        return [row["baseline"] for row in listed if row["state"] == "active"]

    night = pngs((normal_images(330, seed=3) // 3)[..., :1].repeat(3, -1).astype(np.uint8))
    write_files(folder := tmp_path / "cam", [*normal[:50], *night[:60]])
    drain(lite, folder, baseline, learn=LEARN)
    assert query(lite, "SELECT count(*) FROM alerts WHERE resolved_at IS NULL") == [(1,)]

    run("accept", "cam", "--besides")
    write_files(folder, night[60:180], first=1000)
    drain(lite, folder, baseline, learn=LEARN)
    day, learnt = active()
    assert day == baseline.hash

    write_files(folder, [*night[180:], *normal[50:150]], first=2000)
    drain(lite, folder, baseline, learn=LEARN)
    used = [digest for (digest,) in query(lite, "SELECT baseline FROM frame_scores ORDER BY frame")]
    assert used[-250:] == [learnt] * 150 + [day] * 100
    assert query(lite, "SELECT count(*) FROM alerts WHERE resolved_at IS NULL") == [(0,)]

    run("rollback", "cam")
    assert active() == [day]
    run("export", "cam", "--out", tmp_path / "day.baseline")
    assert (tmp_path / "day.baseline").read_bytes() == baseline_file.read_bytes()
    run("export", learnt[:8], "--out", tmp_path / "night.baseline")
    run("import", tmp_path / "night.baseline", "future-cam")
    assert active("future-cam") == [learnt]


def test_a_damaged_stored_baseline_is_refused_at_the_start(lite, tmp_path, baseline, normal):
    write_files(tmp_path / "cam", normal[:3])
    drain(lite, tmp_path / "cam", baseline)
    with lite.write() as connection:
        connection.exec_driver_sql("UPDATE baselines SET content = substr(content, 1, 5000)")
    done = oddframe("run", "--folder", tmp_path / "cam", "--db", lite.url, "--until-idle", check=False)
    assert done.returncode == 1
    assert f"Error: the stored baseline {baseline.hash[:12]} is damaged" in done.stderr
    assert "oddframe baselines reset cam" in done.stderr

    oddframe("baselines", "reset", "cam", "--db", lite.url)
    write_files(tmp_path / "cam", normal[3:130], first=3)
    drain(lite, tmp_path / "cam", learn=LEARN)
    assert statuses(lite) == {"scored": 130}


def test_the_highway_runs_through_a_folder_with_no_baseline_and_no_alert(data, tmp_path):
    url = f"sqlite:///{tmp_path}/highway.db"
    oddframe("run", "--folder", data / "cameras" / "highway", "--db", url, "--until-idle")
    (source,) = rows("sources", "--db", url)
    assert (source["state"], source["scored"], source["rejected"]) == ("normal", 1700, 0)
    assert rows("alerts", "--db", url) == []
    episodes, every = (rows("top", "--db", url, "-k", 5, *flag) for flag in ((), ("--every-frame",)))
    assert episodes[0]["id"] == every[0]["id"]
    assert sum(row["episode_frames"] for row in episodes) > 20


@pytest.mark.parametrize("command", ["accept", "reset"])
def test_a_relearn_keeps_the_options_of_what_it_replaces(lite, tmp_path, normal, command):
    backbone = str(transformer(tmp_path / "backbone"))
    first = fit_images(
        normal_images(60), ImageSettings(), semantic=backbone, seed=5, time_budget=2, device="cpu"
    )
    first.save(tmp_path / "first.baseline")
    oddframe("baselines", "import", tmp_path / "first.baseline", "cam", "--db", lite.url)
    oddframe("baselines", command, "cam", "--if-version", 1, "--db", lite.url)
    write_files(tmp_path / "cam", normal[:100])
    drain(lite, tmp_path / "cam", learn={"frames": 100, "time_budget": 2})
    oddframe("baselines", "export", "cam", "--out", tmp_path / "second.baseline", "--db", lite.url)
    second = Baseline.load(tmp_path / "second.baseline")
    assert second.hash != first.hash
    assert (second.manifest.backbone, second.summary.seed) == (first.manifest.backbone, 5)
    assert statuses(lite) == {"scored": 100}
    late = oddframe("baselines", "rollback", "cam", "--if-version", 1, "--db", lite.url, check=False)
    assert "cam is at version 2, not 1" in late.stderr
