"""Cameras that the agent reads itself: RTSP from a real server, and MJPEG over HTTP."""

import itertools
import time
from contextlib import closing

import pytest
from kafka import KafkaConsumer
from structlog.testing import capture_logs

from oddframe.inputs import cameras
from oddframe.store.observations import stored
from tests.support.agents import count, live, query
from tests.support.command import Running, oddframe
from tests.support.messages import serving
from tests.support.needs import need
from tests.support.pictures import picture, saved
from tests.support.processes import wait_until
from tests.support.video import RtspServer, number_of, rtsp_can_run, write_video


@pytest.fixture
def rtsp(tmp_path):
    need(rtsp_can_run(), "RTSP needs mediamtx and ffmpeg")
    return RtspServer(tmp_path, write_video(tmp_path / "clip.mp4", range(600), g=10, bf=0), ["gate"])


@pytest.fixture
def mjpeg():
    """The address of a camera that sends eight frames a second."""

    def stream(request):
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        for seed in itertools.count():
            jpeg = saved(picture(seed=seed), "JPEG")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            request.wfile.write(head + jpeg + b"\r\n")
            time.sleep(0.125)

    with serving() as server:
        server.pages["/video"] = stream
        yield f"{server.url}/video"


def frames(db, name):
    return query(db, f"SELECT count(*) FROM frame_scores WHERE source = '{name}'")[0][0]


def silences(db):
    return query(db, "SELECT source, resolved_at IS NULL FROM alerts WHERE kind = 'silent'")


def test_a_camera_that_goes_down_is_silent_holds_up_no_other_and_comes_back(lite, rtsp, mjpeg, baseline):
    urls = {"gate": rtsp.url("gate"), "yard": mjpeg, "locked": rtsp.url("gate", "wrong!")}
    with capture_logs() as logs, live(lite, urls, baseline, rules=[{"kind": "silent", "after": "4s"}]):
        with rtsp.running():
            wait_until(lambda: frames(lite, "gate") > 3)
        assert wait_until(lambda: silences(lite)) == [("gate", True)]
        before = frames(lite, "gate")
        with rtsp.running():
            wait_until(lambda: frames(lite, "gate") > before and silences(lite) == [("gate", False)])
    times = [seen.event_time for seen in stored(lite, "yard", None, None)]
    assert (times[-1] - times[2]) / (len(times) - 3) == pytest.approx(0.5, rel=0.2)
    assert any(line.get("camera") == "locked" and "401" in line["error"] for line in logs)
    everything = str([logs, query(lite, "SELECT * FROM frames"), query(lite, "SELECT * FROM watermarks")])
    assert "wrong!" not in everything
    assert rtsp.PASSWORD not in everything


def test_the_agents_own_absence_is_not_a_silent_camera(lite, mjpeg, baseline, monkeypatch):
    monkeypatch.setattr(cameras, "_BLIND_SECONDS", 2)
    for pause in (3.5, 0):
        before = count(lite)
        with live(lite, {"yard": mjpeg}, baseline, rules=[{"kind": "silent", "after": "3s"}]):
            wait_until(lambda before=before: count(lite) > before + 3 and count(lite, "pending") < 2)
        time.sleep(pause)
    assert silences(lite) == []


@pytest.mark.parametrize("camera", ["rtsp://me:hunter2@host/a?b=c", "gate=ftp://me:hunter2@host/"])
def test_a_wrong_camera_is_refused_without_its_password(camera):
    refusal = oddframe("run", "--camera", camera, check=False).stderr
    assert "camera 1 is not like" in refusal
    assert "hunter2" not in refusal


def test_send_publishes_the_frames_of_a_video_and_of_a_camera(kafka, topic, rtsp, tmp_path):
    where = ("--kafka", kafka, "--topic", topic)
    assert (
        "Sent 4 images" in oddframe("send", write_video(tmp_path / "a.mp4", range(20), bf=0), *where).stderr
    )
    with (
        rtsp.running(),
        Running("send", rtsp.url("gate"), *where) as sending,
        closing(KafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest")) as consumer,
    ):
        numbers = [number_of(record.value) for record in itertools.islice(consumer, 8)]
        assert rtsp.PASSWORD not in sending.log
    assert numbers[:4] == [0, 5, 10, 15]
    assert numbers[7] - numbers[6] == 5
