import io
import json
import uuid
from datetime import UTC, datetime

import fastavro
import pytest

from oddframe.errors import StreamError
from tests.support.messages import NOW, PNG, b64, message, only, opened, serving
from tests.support.pictures import picture, saved

GUID = uuid.UUID(int=7)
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
        "/schemas/ids/5": {"schema": '"bytes"'},
        f"/schemas/guids/{GUID}": {"schema": '"bytes"'},
        "/schemas/types": ["AVRO"],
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


@pytest.mark.parametrize("image", [PNG, saved(picture(), "JPEG"), saved(picture(), "WEBP")], ids=len)
def test_plain_bytes_are_read_with_or_without_their_length(registry, image):
    frames = opened((5).to_bytes(5) + image, framed(5, "bytes", image), schema_registry=registry.url)
    assert [frame.image for frame in frames] == [image, image]


def test_the_schemas_id_may_be_in_a_header(registry):
    by_id = message(RECORD[5:], headers=[("__value_schema_id", RECORD[:5])])
    headers = [("__value_schema_id", b"\1" + GUID.bytes), ("__key_schema_id", (2).to_bytes(5))]
    by_guid = message(framed(0, "bytes", PNG)[5:], framed(2, "string", "gate")[5:], headers)
    frames = opened(by_id, by_guid, schema_registry=registry.url)
    assert [(frame.image, frame.source) for frame in frames] == [(PNG, "dock"), (PNG, "gate")]
    assert "envelope.schema_registry" in only(by_id).error


def test_a_forbidden_id_is_a_reject_unless_everything_is_forbidden(registry):
    def forbid(request):
        request.answer(b'{"error_code": 403, "message": "Forbidden"}', 403)

    registry.pages |= {"/schemas/ids/0": forbid, "/schemas/ids/99": forbid}
    long_keyed = message(PNG, key=(7).to_bytes(8), headers=[("a", b"b")])
    refused, read = opened((99).to_bytes(5) + b"x", long_keyed, schema_registry=registry.url)
    assert "does not let it be read" in refused.error
    assert read.image == PNG
    registry.pages = dict.fromkeys(registry.pages, forbid)
    with pytest.raises(StreamError, match="403"):
        opened(RECORD, schema_registry=registry.url)
