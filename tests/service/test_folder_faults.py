"""What writers, file servers and clocks can do to a watched folder."""

import errno
import os
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from oddframe.config.service import PictureSettings, RetentionSettings
from oddframe.config.settings import Settings
from oddframe.inputs import folder as watching
from oddframe.inputs.folder import FolderStream
from oddframe.inputs.listing import File, in_time_order
from oddframe.records import Progress
from oddframe.service.metrics import Metrics
from oddframe.store import retention, watermarks
from oddframe.store.observations import stored
from tests.support.agents import count, drain, live, query, write_files
from tests.support.pictures import picture, saved
from tests.support.processes import wait_until
from tests.support.video import write_video

DAY = 86_400


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(watching, "_LOOK_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(watching, "_LAST_STALL_SECONDS", 0.2)


@pytest.fixture
def locked(monkeypatch):
    """While it holds a folder, no file below that opens. Permissions would not stop root."""
    folders, opened = [], Path.open

    def refuse(path, mode="r", *more, **options):
        if mode == "rb" and any(map(path.is_relative_to, folders)):
            raise PermissionError(errno.EACCES, "Permission denied")
        return opened(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", refuse)
    return folders


def times(db, source):
    return [seen.event_time for seen in stored(db, source, None, None)]


def batches(stream):
    while True:
        if batch := stream.take(1):
            yield batch


def test_each_file_is_scored_once_through_outages_stalls_rewrites_and_rotation(
    lite, tmp_path, baseline, locked
):
    rng, root, written = random.Random(1), tmp_path / "in", []
    (cam := root / "cam").mkdir(parents=True)

    def image(form="JPEG"):
        """Known in the database by its width."""
        written.append(32 + len(written))
        return saved(picture(32, written[-1]), form)

    def burst():
        for _ in range(20):
            (cam / f"{len(written)}.jpg").write_bytes(image())

    def stall():
        data = image(form := rng.choice(["JPEG", "PNG", "TIFF", "WEBP", "BMP"]))
        with (cam / f"slow-{len(written)}.{form}").open("wb", buffering=0) as file:
            file.write(data[: (half := rng.randrange(len(data) // 2))])
            time.sleep(0.5)
            file.write(data[half:])

    def move_away():
        burst()
        time.sleep(rng.uniform(0.05, 0.25))
        (gone := rng.choice([root, cam])).rename(tmp_path / "away")
        time.sleep(0.5)
        (tmp_path / "away").rename(gone)

    def lock():
        locked.append(root)
        burst()
        time.sleep(0.5)
        locked.clear()

    def rewrite():
        (cam / "latest.jpg").write_bytes(image())
        wait_until(lambda: count(lite) >= len(written))

    def rotate():
        wait_until(lambda: count(lite) >= len(written))
        (archive := cam / f"day-{len(written)}").mkdir(exist_ok=True)
        for index, path in enumerate(sorted(cam.glob("*.jpg"))):
            path.rename(archive / path.name) if index % 2 else path.unlink()

    with live(lite, root, baseline, batch={"count": 2}):
        for event in rng.sample(
            [burst, stall, move_away, lock, rewrite, rotate], 24, counts=[2, 7, 4, 3, 5, 3]
        ):
            event()
        wait_until(lambda: count(lite) >= len(written))
        time.sleep(0.5)
    assert query(lite, "SELECT width FROM frame_scores ORDER BY 1") == [(w,) for w in written]
    assert count(lite) == len(written)


def test_a_backlog_keeps_its_old_times_through_an_outage(lite, tmp_path, baseline, normal, locked):
    write_files(folder := tmp_path / "cam", normal[:30])
    for index in range(30):
        os.utime(folder / f"{index}.png", (1e9 + index,) * 2)
    locked.append(folder)
    with capture_logs() as logs, live(lite, folder, baseline):
        wait_until(lambda: any(line.get("error") == "Permission denied" for line in logs))
        time.sleep(0.5)
        locked.clear()
        wait_until(lambda: count(lite) == 30)
    assert times(lite, "cam") == [1e9 + index for index in range(30)]


def test_a_folder_that_is_gone_or_empty_for_a_while_forgets_nothing(lite, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "cam", normal[:5])
    drain(lite, folder, baseline)
    retention.step(lite, RetentionSettings(), PictureSettings(), time.time() + 40 * DAY)
    with capture_logs() as logs, live(lite, folder, baseline, metrics := Metrics()):
        folder.rename(tmp_path / "away")
        wait_until(lambda: "cannot be reached" in (metrics.unready() or ""))
        folder.mkdir()
        wait_until(lambda: metrics.unready() is None)
        (tmp_path / "away").rename(folder)
        write_files(folder, normal[:1], first=5)
        wait_until(lambda: count(lite))
    assert (count(lite), count(lite, "files")) == (1, 6)
    assert any(line["event"].startswith("cannot list") for line in logs)


def test_deleted_files_are_forgotten_in_the_end(lite, tmp_path, baseline, normal, monkeypatch):
    monkeypatch.setattr("oddframe.inputs.known_files._REMEMBER_SECONDS", 0.2)
    write_files(folder := tmp_path / "cam", normal[:5])
    with live(lite, folder, baseline):
        wait_until(lambda: count(lite, "files") == 5)
        (folder / "0.png").unlink()
        wait_until(lambda: count(lite, "files") == 4)


@pytest.mark.parametrize("form", ["JPEG", "BMP"])
def test_a_file_that_never_stands_still_gives_whole_frames(lite, tmp_path, form):
    (folder := tmp_path / "cam").mkdir()
    images, read = [saved(picture(seed=seed), form) for seed in range(50)], []
    with FolderStream(lite, Settings(), folder) as stream:
        for tick in range(3000):
            (folder / f"latest.{form}").write_bytes(images[tick % 50])
            time.sleep(0.01)
            read += batch.messages if (batch := stream.take(0)) else []
            if len(read) > 3:
                break
    assert len(read) > 3
    assert all(message.value in images for message in read)


def test_a_file_that_stays_cut_is_rejected_in_the_end(lite, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "cam", [normal[0][:200], b""])
    with capture_logs() as logs:
        drain(lite, folder, baseline, batch={"age": 0.3})
    errors = sorted(error for (error,) in query(lite, "SELECT error FROM frame_rejects"))
    assert len(set(errors)) == 2
    assert sorted(line["error"] for line in logs if line["event"] == "rejected") == errors


def test_links_count_only_if_they_lead_out_of_the_folder(lite, tmp_path, baseline, normal):
    write_files(tmp_path / "elsewhere", normal[:1])
    write_files((cam := tmp_path / "in" / "cam") / "2027-01-02", normal[:2])
    (cam / "lastsnap.png").symlink_to("2027-01-02/1.png")
    (cam / "today").symlink_to("2027-01-02")
    (cam / "linked.png").symlink_to(tmp_path / "elsewhere" / "0.png")
    drain(lite, tmp_path / "in", baseline)
    assert sorted(Path(file).name for (file,) in query(lite, "SELECT file FROM frame_scores")) == [
        "0.png",
        "1.png",
        "linked.png",
    ]


def test_a_pattern_splits_the_cameras_of_one_folder(lite, tmp_path, baseline, normal):
    for name in ("clips/gate-1.png", "clips/yard-1.png", "gate-2.png", "clips/other.png"):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(normal[0])
    with capture_logs() as logs:
        drain(lite, tmp_path / "in", baseline, envelope={"source_pattern": r"^(\w+)-"})
    found = Counter(source for (source,) in query(lite, "SELECT source FROM frame_scores"))
    assert found == {"gate": 2, "yard": 1, "clips": 1}
    assert [line["source"] for line in logs if "source_pattern" in line["event"]] == ["clips"]


@given(
    st.sampled_from(["%d-%m-%Y_%H.%M.%S", "%m%d%Y%H%M%S", "%Y-%m-%d/%H%M%S"]),
    st.sampled_from([1, 600, 3600]),
    st.integers(1, 40),
    st.integers(1, 40),
)
def test_dated_names_keep_their_own_times_across_a_years_end(form, step, before, after):
    moments = [1_798_761_600 + step * index for index in range(-before, after)]
    files = [File(time.strftime(form, time.gmtime(moment)), moment, 1, 0) for moment in moments]
    assert in_time_order(("cam", file) for file in files) == files


@pytest.mark.parametrize("copy_order", [sorted, lambda names: random.Random(0).sample(names, len(names))])
def test_numbered_files_that_were_copied_go_by_name(copy_order):
    names = [f"{index}.jpg" for index in range(120)]
    files = [("cam", File(name, index, 1, 0)) for index, name in enumerate(copy_order(names))]
    assert [file.path for file in in_time_order(files)] == names


def test_a_run_under_a_clock_two_days_ahead_leaves_later_frames_their_times(db, tmp_path, baseline, normal):
    write_files(folder := tmp_path / "cam", normal[:3])
    with db.write() as connection:
        ahead = time.time() + 2 * DAY
        watermarks.advance(connection, [Progress(str(folder), ahead, ahead)], ahead)
    drain(db, folder, baseline)
    assert times(db, "cam") == pytest.approx([(folder / "0.png").stat().st_mtime] * 3, abs=1)
    with db.read() as connection:
        assert 0 <= time.time() - watermarks.clock(connection, time.time()).complete_until < 600


def test_segments_give_frames_at_their_own_times_once(lite, tmp_path, baseline, normal):
    for number in range(2):
        path = write_video(tmp_path / "in" / "cam" / f"{number}.mp4", range(50), bf=0)
        os.utime(path, (1e9 + 5 * number + 4.9,) * 2)
    (tmp_path / "in" / "cam" / "cut.mp4").write_bytes(path.read_bytes()[:900])
    os.utime(tmp_path / "in" / "cam" / "cut.mp4", (1e9 + 10,) * 2)
    write_files(tmp_path / "in" / "snapshots", normal[:1])
    shutil.copy(path, tmp_path / "in" / "snapshots")
    for _ in range(2):
        drain(lite, tmp_path / "in", baseline)
    assert times(lite, "cam") == pytest.approx([1e9 + index / 2 for index in range(21)], abs=0.01)
    assert query(lite, "SELECT message_id FROM frames WHERE origin_offset = 2")[1] == (f"{path}#t=0.500",)
    assert (count(lite, "frame_scores"), count(lite, "frame_rejects")) == (21, 1)


def test_a_segment_that_is_left_half_read_or_grows_is_completed(lite, tmp_path, baseline):
    data = write_video(tmp_path / "whole.ts", range(200), g=10, bf=0).read_bytes()
    (folder := tmp_path / "cam").mkdir()
    (folder / "a.ts").write_bytes(data[: len(data) // 376 * 188])
    with FolderStream(lite, Settings(batch={"count": 4}), folder, until_idle=True) as stream:
        first = next(batch for batch in batches(stream) if batch.messages)
    assert not any(mark.files for mark in first.marks)
    drain(lite, folder, baseline)
    assert 10 < count(lite) < 30
    (folder / "a.ts").write_bytes(data)
    drain(lite, folder, baseline)
    assert count(lite, "frame_scores") == 40


def test_the_rules_wait_for_the_segment_that_is_being_recorded(lite, tmp_path, baseline):
    path = write_video(tmp_path / "cam" / "0.mp4", range(300), rate=1)
    os.utime(path, ((ended := time.time() - 200),) * 2)
    for _ in ("first run", "restart"):
        drain(lite, path.parent, baseline, video={"fps": 0.01})
        with lite.read() as connection:
            assert watermarks.clock(connection, time.time()).complete_until == pytest.approx(ended, abs=0.01)


def test_new_files_do_not_wait_for_a_full_listing(lite, tmp_path, baseline, normal, monkeypatch):
    write_files(folder := tmp_path / "cam", normal[:3])
    # As if a full listing cost a second, and one for new names nothing.
    listings, forget = [], FolderStream._forget
    monkeypatch.setattr(FolderStream, "_forget", lambda *given: listings.append(forget(*given)))
    monkeypatch.setattr(watching.time, "thread_time", lambda: len(listings))
    with live(lite, folder, baseline):
        wait_until(lambda: count(lite) == 3)
        write_files(folder, normal[:3], first=3)
        wait_until(lambda: count(lite) == 6)
    assert len(listings) == 1


def test_an_unfinished_segment_is_rejected_only_once_its_recorder_has_moved_on(lite, tmp_path, baseline):
    data = write_video(tmp_path / "whole.mp4", range(20), bf=0).read_bytes()
    (folder := tmp_path / "cam").mkdir()
    for name, content, age in [("0.mp4", data[:900], 180), ("1.mp4", data, 120), ("2.mp4", data[:900], 60)]:
        (folder / name).write_bytes(content)
        os.utime(folder / name, (time.time() - age,) * 2)
    with live(lite, folder, baseline):
        wait_until(lambda: count(lite, "frame_rejects"))
        time.sleep(0.5)
    assert query(lite, "SELECT file FROM frame_rejects") == [(str(folder / "0.mp4"),)]
