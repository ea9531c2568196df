import itertools
import random

import av
import pytest

from oddframe.errors import InputError
from oddframe.imaging import video
from oddframe.imaging.inputs import find_images
from oddframe.imaging.video import video_jpegs, video_seconds
from tests.support.command import rows
from tests.support.video import number_of, write_video

CLIPS = {
    "plain.mp4": {"g": 20, "bf": 0},
    "b-frames.mp4": {"g": 25, "bf": 3, "b_strategy": 0},
    "b-frames.mkv": {"g": 7, "bf": 2, "b_strategy": 0},
    "open-gop.ts": {"g": 12, "bf": 2, "x264-params": "open-gop=1:b-adapt=0"},
    "untimed.h264": {"g": 20, "bf": 0},
    "hevc.mp4": {"codec": "libx265", "g": 12, "x265-params": "log-level=none:pools=1"},
    "mjpeg.avi": {"codec": "mjpeg"},
    "mpeg4.avi": {"codec": "mpeg4", "g": 12, "bf": 2},
}


def sampled(path, fps=2):
    return [(time, number_of(jpeg)) for time, jpeg in video_jpegs(path, fps)]


@pytest.mark.parametrize("name", CLIPS)
def test_each_half_second_gives_one_frame_with_its_own_time(tmp_path, name):
    path = write_video(tmp_path / name, range(100), **CLIPS[name])
    times, numbers = zip(*sampled(path), strict=True)
    assert [number // 5 for number in numbers] == list(range(20))
    assert times == pytest.approx([number / 10 for number in numbers], abs=0.11 if "mpeg4" in name else 0.001)
    assert video_seconds(path) == pytest.approx(9.9, abs=0.11)
    assert [number for _, number in sampled(path, None)] == list(range(100))


@pytest.mark.parametrize(("interval", "needed"), [(1, 20), (5, 20), (10, 60)])
def test_only_the_packets_that_a_sample_needs_are_decoded(tmp_path, monkeypatch, interval, needed):
    path = write_video(tmp_path / "a.mp4", range(100), g=interval, bf=0, sc_threshold=0)
    decode, packets = video._decode, []
    monkeypatch.setattr(video, "_decode", lambda *both: packets.append(both[1]) or decode(*both))
    assert len(sampled(path)) == 20
    assert sum(packet is not None for packet in packets) == needed


def test_a_reset_of_timestamps_does_not_end_a_video(tmp_path):
    parts = [write_video(tmp_path / f"{n}.ts", range(n, n + 50), g=10, bf=0).read_bytes() for n in (0, 50)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert sampled(path) == [(pytest.approx(number / 10), number) for number in range(0, 100, 5)]


@pytest.mark.parametrize(("suffix", "seed"), list(itertools.product(["mp4", "ts", "mkv"], range(3))))
def test_damaged_packets_do_not_end_a_video(tmp_path, suffix, seed):
    path = write_video(tmp_path / f"a.{suffix}", range(200), g=10, bf=0)
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    data, rng = bytearray(path.read_bytes()), random.Random(seed)
    for at in rng.sample(places[20:100], 8):
        data[at : at + 12] = rng.randbytes(12)
    path.write_bytes(data)
    assert [number for _, number in sampled(path)][-4:] == [180, 185, 190, 195]


def test_a_playlist_under_a_videos_name_leads_to_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", range(10))
    (path := tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    with pytest.raises(InputError, match="as a video"):
        sampled(path)


def test_a_folders_videos_are_read_unless_it_has_images(tmp_path):
    path, told = write_video(tmp_path / "a.mp4", range(10), bf=0), []
    found = find_images([tmp_path], tell=told.append)
    assert [(name, number_of(file.read_bytes())) for name, file in found] == [
        (f"{path}#t=0.000", 0),
        (f"{path}#t=0.500", 5),
    ]
    (tmp_path / "b.jpg").touch()
    assert [name for name, _ in find_images([tmp_path], tell=told.append)] == [str(tmp_path / "b.jpg")]
    assert told == [f"Passed over these files in {tmp_path}: 1 .mp4."]


def test_score_gives_a_row_for_each_sampled_frame_and_one_for_a_broken_video(tmp_path, baseline_file):
    path = write_video(tmp_path / "b.mp4", range(20), bf=0)
    (tmp_path / "a.mp4").write_bytes(path.read_bytes()[:900])
    broken, *scored = rows("score", tmp_path, "--baseline", baseline_file)
    assert "video that is damaged" in broken["error"]
    assert [(row["id"], row["error"]) for row in scored] == [
        (f"{path}#t={n / 2:.3f}", None) for n in range(4)
    ]


def test_one_damaged_time_does_not_end_a_video(tmp_path):
    path = write_video(tmp_path / "a.ts", range(100), g=10, bf=0)
    with av.open(path) as whole, av.open(tmp_path / "b.ts", "w") as copy:
        stream = copy.add_stream_from_template(whole.streams.video[0])
        for number, packet in enumerate(itertools.islice(whole.demux(), 100)):
            packet.stream, packet.pts = stream, packet.pts + 10**7 * (number == 22)
            copy.mux(packet)
    assert [number for _, number in sampled(tmp_path / "b.ts")] == list(range(0, 100, 5))
