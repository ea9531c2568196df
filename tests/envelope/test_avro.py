import io
import json
from datetime import UTC, datetime

import fastavro
import pytest

from oddframe.errors import StreamError
from tests.support.messages import NOW, PNG, b64, message, only, opened, serving

CAMERA = {"type": "record", "name": "Camera", "fields": [{"name": "id", "type": "string"}]}
FRAME = {
    "type": "record",
    "name": "Frame",
    "fields": [
        {"name": "camera", "type": ["null", "Camera"]},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "image", "type": ["null", "bytes"]},
    ],
}


def framed(number, schema, record):
    out = io.BytesIO()
    named = {}
    fastavro.parse_schema(CAMERA, named)
    fastavro.schemaless_writer(out, fastavro.parse_schema(schema, named), record)
    return number.to_bytes(5) + out.getvalue()


def frame_record(camera):
    return framed(
        1, FRAME, {"camera": camera, "timestamp": datetime.fromtimestamp(NOW - 9, UTC), "image": PNG}
    )


RECORD = frame_record({"id": "dock"})


@pytest.fixture
def registry():
    """Answers as Confluent's REST interface is documented to."""
    entries = {
        "/schemas/ids/1": {
            "schema": json.dumps(FRAME),
            "references": [{"name": "Camera", "subject": "camera", "version": 2}],
        },
        "/subjects/camera/versions/2": {"schema": json.dumps(CAMERA)},
        "/schemas/ids/2": {"schema": '"string"'},
        "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
        "/schemas/ids/4": {"schema": "message Frame {}", "schemaType": "PROTOBUF"},
    }
    with serving() as server:
        for path, entry in entries.items():
            server.pages[path] = lambda request, entry=entry: request.answer(json.dumps(entry).encode())
        yield server


def test_records_are_read_with_one_look_up_of_their_schema(registry):
    frames = opened(RECORD, PNG, RECORD, schema_registry=registry.url)
    assert [(frame.image, frame.source) for frame in frames] == [(PNG, "dock"), (PNG, "key"), (PNG, "dock")]
    assert frames[0].event_time == NOW - 9
    assert registry.asked == ["/schemas/ids/1", "/subjects/camera/versions/2"]


def test_an_avro_key_names_the_source(registry):
    keyed = message(frame_record(None), key=framed(2, "string", "gate"))
    assert only(keyed, schema_registry=registry.url).source == "gate"


def test_json_behind_the_same_framing_is_read(registry):
    value = (3).to_bytes(5) + json.dumps({"image": b64(PNG)}).encode()
    assert only(value, schema_registry=registry.url).image == PNG


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (RECORD[:-9], "does not fit Avro schema 1"),
        (RECORD + b"x", "left over"),
        ((4).to_bytes(5) + b"x", "PROTOBUF"),
        ((99).to_bytes(5) + b"x", "has no schemas/ids/99"),
    ],
    ids=["cut", "long", "protobuf", "unknown"],
)
def test_a_bad_record_is_a_reject(registry, value, cause):
    assert all(cause in frame.error for frame in opened(value, value, schema_registry=registry.url))
    assert len(registry.asked) == len(set(registry.asked))


@pytest.mark.parametrize("status", [401, 404, 503])
def test_a_failing_registry_holds_good_messages_back_instead_of_rejecting_them(registry, status):
    registry.pages["/schemas/ids/1"] = lambda request: request.answer(b"<html>", status)
    with pytest.raises(StreamError, match="schema registry") as caught:
        opened(RECORD, schema_registry=registry.url.replace("//", "//user:secret@"))
    assert "secret" not in str(caught.value)
