import os
import time

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.store import retention
from tests.support.agents import count, drain, live, query, write_files
from tests.support.command import oddframe, rows
from tests.support.processes import wait_until


def names(db):
    return [path.rsplit("/", 1)[1] for (path,) in query(db, "SELECT path FROM frames ORDER BY event_time")]


def test_each_file_gets_one_row_through_restarts_and_retention(db, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "in", [*normal[:5], b"not an image"])
    for other in ("notes.txt", ".hidden.png", "6.png.part"):
        (folder / other).write_bytes(normal[0])
    drain(db, folder, baseline)
    assert (count(db, "frame_scores"), count(db, "frame_rejects")) == (5, 1)
    retention.step(db, RetentionSettings(), PictureSettings(), time.time() + 1e8)
    write_files(folder, normal[5:7], first=10)
    (folder / "0.png").write_bytes(normal[9])
    drain(db, folder, baseline)
    assert sorted(names(db)) == ["0.png", "10.png", "11.png"]


def test_sub_folders_are_sources_and_odd_names_are_kept(db, tmp_path, baseline, normal):
    for place in ("in", "in/gate/2027/01", "in/=cmd()", os.fsdecode(b"in/caf\xe9")):
        write_files(tmp_path / place, normal[:1])
    (tmp_path / "in/gate/loop").symlink_to(tmp_path / "in")
    drain(db, tmp_path / "in", baseline)
    sources = sorted(source for (source,) in query(db, "SELECT source FROM frame_scores"))
    assert sources == ["=cmd()", r"caf\xe9", "gate", "in"]


def test_numbered_files_go_by_name_and_others_by_time(lite, tmp_path, baseline, normal):
    (folder := tmp_path / "in").mkdir()
    for name, modified in {"f10.png": 1000, "f9.png": 2000, "zebra.png": 3000, "apple.png": 4000}.items():
        (folder / name).write_bytes(normal[0])
        os.utime(folder / name, (modified, modified))
    drain(lite, folder, baseline)
    assert names(lite) == ["f9.png", "f10.png", "zebra.png", "apple.png"]


def test_a_file_is_not_read_while_it_grows(lite, tmp_path, baseline, normal):
    (folder := tmp_path / "in").mkdir()
    with live(lite, folder, baseline), (folder / "slow.png").open("wb", buffering=0) as file:
        for start in range(0, len(normal[0]), 40):
            file.write(normal[0][start : start + 40])
            time.sleep(0.03)
        wait_until(lambda: count(lite))
    assert count(lite) == count(lite, "frame_scores") == 1


def test_frames_over_the_cap_are_counted_as_skipped(lite, tmp_path, baseline, normal):
    for source in ("capped", "free"):
        write_files(tmp_path / "in" / source, normal[:40])
        for index in range(40):
            os.utime(tmp_path / "in" / source / f"{index}.png", (1000.01 + index / 10,) * 2)
    drain(lite, tmp_path / "in", baseline, intake={"max_fps": {"cap*": 2}})
    totals = "SELECT name, scored, skipped FROM hours JOIN sources ON id = source_id ORDER BY name"
    assert query(lite, totals) == [("capped", 8, 32), ("free", 40, 0)]


def test_a_cap_does_not_multiply_the_share_of_bad_messages(lite, tmp_path, baseline, normal):
    folder = tmp_path / "cam"
    write_files(folder, [bytes(20_000) if index % 10 == 3 else normal[index] for index in range(200)])
    for index in range(200):
        os.utime(folder / f"{index}.png", (1000.01 + index / 10,) * 2)
    drain(lite, folder, baseline, intake={"max_fps": {"*": 1}}, images={"max_bytes": 10_000})
    assert query(lite, "SELECT scored, rejected, skipped FROM hours") == [(20, 0, 180)]
    assert query(lite, "SELECT count(error) FROM frames") == [(20,)]
    assert not count(lite, "alerts")


def test_a_file_servers_own_thumbnails_are_not_frames(lite, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "cam", normal[:2])
    write_files(folder / "@eaDir" / "0.png", normal[:1])
    drain(lite, folder, baseline)
    assert count(lite) == 2


def test_sources_past_the_limit_share_one_and_are_still_scored(db, tmp_path, baseline, normal):
    for number in range(10):
        write_files(tmp_path / "in" / f"request-{number}", normal[number : number + 1])
    drain(db, tmp_path / "in", baseline, intake={"max_sources": 3})
    counts = dict(query(db, "SELECT source, count(*) FROM frame_scores GROUP BY source"))
    assert (len(counts), counts["(other)"]) == (4, 7)


def test_retiring_a_silent_source_resolves_its_alert_until_it_sends_again(lite, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "cam", normal[:100])
    with live(lite, folder, baseline, rules=[{"kind": "silent", "after": "2s"}]):
        wait_until(lambda: count(lite, "alerts"))
        oddframe("retire", "cam", "--db", lite.url)
        assert rows("sources", "--db", lite.url) == []
        wait_until(lambda: query(lite, "SELECT id FROM alerts WHERE resolved_at IS NOT NULL"))
        write_files(folder, normal[:1], first=100)
        wait_until(lambda: rows("sources", "--db", lite.url))


def test_dead_sources_give_way_to_a_camera_but_not_to_more_request_ids(db, tmp_path, normal):
    def listed():
        return sorted(name for (name,) in query(db, "SELECT name FROM sources WHERE NOT retired"))

    write_files(tmp_path / "in" / "yard", normal[:2])
    for name in ("request-1", "request-2", "request-3"):
        write_files(tmp_path / "in" / name, normal[:1])
    drain(db, tmp_path / "in", intake={"max_sources": 3})
    write_files(tmp_path / "in" / "gate", normal[:5])
    write_files(tmp_path / "in" / "request-4", normal[:1])
    drain(db, tmp_path / "in", intake={"max_sources": 3}, batch={"age": 0.3})
    assert listed() == ["(other)", "gate", "request-2", "yard"]
    assert query(
        db, "SELECT count(*) FROM frames JOIN sources ON sources.id = source_id AND name = 'gate'"
    ) == [(5,)]
    oddframe("retire", "request-*", "--db", db.url)
    assert listed() == ["(other)", "gate", "yard"]
    assert "no source called" in oddframe("retire", "gate", "x*", "--db", db.url, check=False).stderr
    assert "gate" in listed()


def test_a_given_baseline_is_only_for_the_sources_in_that_agents_input(lite, tmp_path, baseline, normal):
    for name, given in {"first": None, "second": baseline}.items():
        write_files(tmp_path / name, normal[:3])
        drain(lite, tmp_path / name, given)
    assert query(lite, "SELECT name, version FROM sources ORDER BY id") == [("first", 0), ("second", 1)]
