"""The source, id, time and metadata that go with an image."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pytest

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.images import ImageSettings
from oddframe.inputs.envelope import Envelope
from tests.support.messages import NOW, PIXELS, PNG, b64, message, only, opened

IMAGE = {"image": b64(PNG)}
SENT = NOW - 1


@pytest.mark.parametrize(
    "fields",
    [
        {"camera_id": "dock"},
        {"CameraId": " dock "},
        {"camera": {"id": "dock"}},
        {"metadata": {"source": "dock"}},
        {"source": "uploader", "camera": "dock"},
        {"camera_id": None, "device_id": "dock"},
    ],
)
def test_the_usual_fields_name_the_source(fields):
    assert only(IMAGE | fields).source == "dock"


@pytest.mark.parametrize(
    ("key", "headers", "source"),
    [
        (b"dock", (), "dock"),
        (None, (), "frames"),
        (b"", (), "frames"),
        (b"x", [("camera-id", b"gate")], "gate"),
        ("café".encode(), [("trace", None)], "café"),
        ("cafe\u0301".encode(), (), "caf\u00e9"),
        (b"\0\0\0\x07", (), "00000007"),
        (b"rtsp://admin:secret@cam7/live", (), "rtsp://cam7/live"),
    ],
)
def test_a_raw_image_is_named_by_header_then_key_then_topic(key, headers, source):
    assert only(message(PNG, key, headers)).source == source


def test_a_reject_still_belongs_to_its_camera():
    assert only({"camera": 7, "image": None}).source == only({"camera": 7.0}).source == "7"


@pytest.mark.parametrize(
    ("key", "headers", "settings"),
    [(b"dock:123", (), {"source_pattern": "^(.*):"}), (b"request-9", [("camera", b"dock")], {})],
)
@pytest.mark.parametrize("value", [PNG, IMAGE], ids=["raw", "JSON"])
def test_a_message_that_is_too_large_still_belongs_to_its_camera(value, key, headers, settings):
    with closing(Envelope(EnvelopeSettings(**settings), ImageSettings(max_bytes=100))) as envelope:
        (frame,) = envelope.open([message(value, key, headers)])
    assert (frame.source, frame.image) == ("dock", None)
    assert "images.max_bytes" in frame.error


def test_long_names_stay_apart():
    one, other = opened(*(message(PNG, b"a" * 300 + end) for end in (b"1", b"2")))
    assert one.source != other.source
    assert len(one.source) == 200


def test_a_request_id_is_not_taken_for_a_camera():
    request, response = {"instances": [IMAGE]}, {"predictions": [3]}
    assert {frame.source for frame in opened(request, response)} == {"frames"}
    headers = [("ce_id", b"r-1"), ("ce_inferenceservicename", b"cars"), ("ce_source", b"http://localhost/")]
    frame = only(message(request, b"r-1", [*headers, ("ce_time", b"2027-01-15T07:59:00Z")]))
    assert (frame.source, frame.message_id, frame.event_time) == ("cars", "r-1", NOW - 60)


def test_a_models_results_beside_an_image_do_not_merge_cameras():
    assert only(message(IMAGE | {"model_name": "cars", "predictions": [3]}, b"dock")).source == "dock"


def test_configured_paths_replace_the_usual_names():
    value = IMAGE | {"camera": "no", "id": "no", "ts": NOW - 99, "at": NOW - 7, "result": {"label": "car"}}
    frame = only(
        message(value, b"dock:123", [("trace.id", b"t-9")]),
        source="$key",
        source_pattern="^(.*):",
        id="$header.trace.id",
        time="at",
        meta=["result.label", "result", "absent", "$topic"],
    )
    assert (frame.source, frame.message_id, frame.event_time) == ("dock", "t-9", NOW - 7)
    assert frame.meta == {"result.label": "car", "result": {"label": "car"}, "$topic": "frames"}


def test_each_image_of_a_message_gets_its_own_labels():
    value = {
        "id": "batch",
        "frames": [IMAGE | {"cam": "a", "n": 1}, IMAGE | {"cam": "b", "n": 2, "id": "own"}],
    }
    frames = opened(value, meta=["frames[*].n"])
    labels = [(frame.source, frame.message_id, frame.meta["frames[*].n"]) for frame in frames]
    assert labels == [("a", "batch", 1), ("b", "own", 2)]


@pytest.mark.parametrize(
    "images",
    [
        {"shape": [2, 12, 16, 3], "datatype": "UINT8", "data": [PIXELS.tolist()] * 2},
        {"shape": [2], "datatype": "BYTES", "data": [b64(PNG)] * 2},
    ],
)
def test_a_batch_takes_its_sources_from_a_parallel_tensor(images):
    value = {"inputs": [{"shape": [2], "datatype": "BYTES", "data": ["a", "b"]}, images]}
    assert [frame.source for frame in opened(value, source="inputs[0].data[*]")] == ["a", "b"]


@pytest.mark.parametrize(
    "claim",
    [
        NOW - 60,
        str(int(NOW) - 60),
        *(int(NOW - 60) * unit for unit in (10**3, 10**6, 10**9)),
        "2027-01-15T07:59:00Z",
        "2027-01-15T08:59:00.000000000+01:00",
        "2027-01-15 02:59:00 -0500",
        "2027-01-15 07:59:00 UTC",
        "2027-01-15 07:59:00",
        "2027/01/15 07:59:00",
        {"sec": int(NOW) - 60, "nanosec": 0},
    ],
)
def test_a_time_is_read_in_any_unambiguous_form(claim):
    frame = only(IMAGE | {"timestamp": claim})
    assert (frame.event_time, frame.meta) == (pytest.approx(NOW - 60, abs=1e-3), None)


@pytest.mark.parametrize(
    "claim",
    [0, -1, 12345, NOW + 3600, 1e300, "2001-01-01T00:00:00Z", "01/02/2027 08:00", "2027-01-15", "soon", True],
)
def test_a_wrong_or_unclear_time_is_kept_but_not_used(claim):
    frame = only(IMAGE | {"timestamp": claim})
    assert (frame.image, frame.event_time, frame.meta) == (PNG, SENT, {"claimed_time": claim})


def test_a_local_time_is_used_only_once_its_zone_is_known():
    value = IMAGE | {"time": "2027-01-15T02:59:00"}
    assert only(value).event_time == SENT
    assert only(value, time_zone="America/New_York").event_time == NOW - 60


@pytest.mark.parametrize("offset", ["+02:00", "+01:00"])
def test_the_hour_that_repeats_when_clocks_go_back_is_settled_by_the_kafka_timestamp(offset):
    taken = datetime.fromisoformat(f"2027-10-31T02:30:00{offset}").timestamp()
    sent = replace(message(IMAGE | {"time": "2027-10-31T02:30:00"}), sent_at=taken + 1, arrived_at=taken + 2)
    assert only(sent, time_zone="Europe/Paris").event_time == taken


def test_a_producer_with_a_wrong_clock_gets_the_arrival_time():
    frame = only(message(PNG, sent_at=NOW * 2))
    assert (frame.event_time, frame.meta) == (NOW, {"claimed_time": NOW * 2})
    assert only(message(PNG, sent_at=NOW - 86_400)).event_time == NOW - 86_400


def test_metadata_is_made_storable():
    value = IMAGE | {"a": {"x\0": [float("nan"), "\ud800"]}, "b": list(range(5000)), "c": "x" * 9000}
    meta = only(value, meta=["a", "b", "c"]).meta
    assert meta == {"a": {"x\\x00": [None, "\\ud800"]}, "b": "(too large to store)", "c": "x" * 4095 + "…"}


def test_a_bare_image_that_kserve_logs_belongs_to_its_inference_service():
    headers = [
        ("ce_source", b"http://localhost:9081/"),
        ("ce_inferenceservicename", b"cars"),
        ("ce_id", b"7"),
    ]
    frame = only(message(PNG, b"a-request-id", headers))
    assert (frame.source, frame.message_id) == ("cars", "7")
