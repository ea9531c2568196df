"""An export gives the frame that was scored, or says why it cannot."""

import csv
import io
import json
import os
import time
from contextlib import closing

import imagecodecs
import numpy as np
import pytest
from kafka import KafkaAdminClient, TopicPartition

from oddframe.api.exports import export
from oddframe.config.settings import Settings
from oddframe.errors import InputError
from tests.support.agents import count, drain, pngs, produce, query, write_files
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.video import number_of, write_video

IMAGES = pngs(normal_images(7))


def exported(db, folder, kafka=None, **tables):
    """In the order of the frames' ids: each one's form, note and file."""
    export(db, {frame: {} for frame in range(1, count(db) + 1)}, folder, Settings(**tables), kafka)
    return [
        (row["image"], row["note"], row["picture"] and (folder / row["picture"]).read_bytes())
        for row in sheet_of(folder)
    ]


def sheet_of(folder):
    return list(csv.DictReader(io.StringIO((folder / "labels.csv").read_text("utf-8-sig"))))


def test_files_that_are_kept_touched_replaced_deleted_and_unreadable(db, tmp_path):
    write_files(folder := tmp_path / "in" / "=cam", [*IMAGES[:4], b"not an image at all"])
    drain(db, folder.parent, tiny_baseline())
    os.utime(folder / "1.png", (1e9, 1e9))
    (folder / "2.png").write_bytes(IMAGES[5])
    (folder / "3.png").unlink()

    kept, touched, replaced, deleted, unreadable = exported(db, tmp_path / "out")
    assert (kept, touched) == (("original", "", IMAGES[0]), ("original", "", IMAGES[1]))
    assert replaced[:2] == ("thumbnail", "gone: the file has been replaced")
    assert np.array_equal(imagecodecs.png_decode(replaced[2]), imagecodecs.png_decode(IMAGES[2]))
    assert deleted[:2] == ("thumbnail", "gone: there is no such file on this machine")
    assert unreadable == ("original", "", b"not an image at all")
    assert {row["source"] for row in sheet_of(tmp_path / "out")} == {"'=cam"}
    with pytest.raises(InputError, match="may hold labels"):
        exported(db, tmp_path / "out")
    (tmp_path / "out" / "labels.csv").unlink()
    (tmp_path / "out" / "1.png").write_text("mine")
    with pytest.raises(InputError, match="is something else"):
        exported(db, tmp_path / "out")

    masked = exported(db, tmp_path / "masked", images={"masks": {"*": [[0, 0, 0.5, 1]]}})
    assert [form for form, *_ in masked] == ["masked", "masked", "thumbnail", "thumbnail", "none"]
    for (*_, content), original in zip(masked[:4], IMAGES, strict=False):
        pixels = imagecodecs.png_decode(content)
        assert np.ptp(pixels[:, :16]) == 0
        assert np.array_equal(pixels[:, 16:], imagecodecs.png_decode(original)[:, 16:])


def test_a_videos_frames_as_they_were_sampled(lite, tmp_path):
    write_video(path := tmp_path / "in" / "gate" / "clip.mp4", range(15))
    os.utime(path, (time.time() - 60,) * 2)
    drain(lite, tmp_path / "in", video={"fps": 2})
    found = exported(lite, tmp_path / "out", video={"fps": 2})
    assert [(form, number_of(jpeg)) for form, _, jpeg in found] == [("original", n) for n in (0, 5, 10)]
    write_video(path, range(20, 27))
    assert all("replaced" in note for _, note, _ in exported(lite, tmp_path / "again", video={"fps": 2}))


def test_offsets_and_pointers(lite, tmp_path, kafka):
    from tests.support.kafka import create_topic

    topic, store = create_topic(kafka, partitions=1), tmp_path / "store"
    write_files(store, IMAGES[:2])
    pointers = [json.dumps({"image_url": f"file://{store}/{n}.png"}).encode() for n in range(2)]
    produce(kafka, topic, [IMAGES[2], IMAGES[3], *pointers])
    allowed = {"envelope": {"pointers": {"allow": [f"{store}/"]}}}
    drain(lite, (kafka, topic), tiny_baseline(), **allowed)
    (store / "1.png").write_bytes(IMAGES[6])

    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        group = json.loads(query(lite, "SELECT value FROM metadata WHERE name = 'identity'")[0][0])
        admin.delete_records({TopicPartition(topic, 0): 1})
        before = admin.list_group_offsets(group)
        deleted, message, pointer, changed = exported(lite, tmp_path / "all", kafka, **allowed)
        assert admin.list_group_offsets(group) == before
        assert deleted[:2] == ("thumbnail", "gone: Kafka has deleted the message")
        assert (message, pointer) == (("original", "", IMAGES[3]), ("original", "", IMAGES[0]))
        assert changed[0] == "thumbnail" and "leads to another image" in changed[1]
        form, note, _ = exported(lite, tmp_path / "not allowed", kafka)[2]
        assert form == "thumbnail" and "envelope.pointers.allow" in note
        assert "give --kafka" in exported(lite, tmp_path / "no broker")[1][1]

        admin.delete_topics([topic])
        create_topic(kafka, partitions=1, name=topic)
    produce(kafka, topic, IMAGES[4:6])
    assert all("re-created" in note for _, note, _ in exported(lite, tmp_path / "again", kafka))
