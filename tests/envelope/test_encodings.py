"""Where the image is, and how it is written."""

import base64
import gzip
import json
import pickle

import numpy as np
import pytest
from pydantic import ValidationError

from oddframe.config.envelope import EnvelopeSettings
from oddframe.errors import ConfigError
from oddframe.records import Message, Position
from tests.support.messages import NOW, OTHER_PNG, PIXELS, PNG, b64, message, only, opened

TEXT = b64(PNG)
BGR = b64(PIXELS[..., ::-1].tobytes())
PLANES = PIXELS.transpose(2, 0, 1)
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def tensor(array, datatype, name="input"):
    return {"name": name, "shape": list(array.shape), "datatype": datatype, "data": array.ravel().tolist()}


def normalised(pixels):
    return {"inputs": [tensor((pixels[None] / 255 - IMAGENET["mean"]) / IMAGENET["std"], "FP32")]}


def binary(data, shape, datatype):
    inputs = [
        {"name": "box", "shape": [4], "datatype": "UINT8", "parameters": {"binary_data_size": 4}},
        {"name": "x", "shape": shape, "datatype": datatype, "parameters": {"binary_data_size": len(data)}},
    ]
    return json.dumps({"id": "é", "inputs": inputs}, ensure_ascii=False).encode() + b"\xff{}\0" + data


def cloud_event(**data):
    return {"specversion": "1.0", "id": "event-1", "source": "/models/cars", "type": "request", **data}


ENCODED = {
    "raw": PNG,
    "bare base64": TEXT,
    "bare data URI": f"data:image/png;base64,{TEXT}\n",
    "a JSON string": json.dumps(TEXT),
    "image": {"image": TEXT, "width": 16, "height": 12},
    "an unusual name": {"a": {"Aufnahme": TEXT}, "boxes": [[1, 2, 3, 4]], "data": None},
    "data URI": {"data": f"data:image/png;base64,{TEXT}"},
    "wrapped lines": {"image": base64.encodebytes(PNG).decode()},
    "URL-safe, unpadded": {"image": base64.urlsafe_b64encode(PNG).decode().rstrip("=")},
    "Python's repr": {"image": str(base64.b64encode(PNG))},
    "Node's Buffer": {"image": {"type": "Buffer", "data": list(PNG)}},
    "Java's bytes": {"image": np.frombuffer(PNG, np.int8).tolist()},
    "beside a thumbnail": {"thumbnail": b64(OTHER_PNG), "frame": TEXT, "url": "https://example.com/a.jpg"},
    "beside other data": {"image": TEXT, "width": 16, "height": 12, "data": "a note", "file": "a/b.png"},
    "after many detections": {"found": [{"label": "car"}] * 5000, "z": {"image": TEXT}},
    "encoded twice": json.dumps(json.dumps({"image": TEXT})),
    "with a byte-order mark": json.dumps({"image": TEXT}).encode("utf-8-sig"),
    "UTF-16": json.dumps({"image": TEXT}).encode("utf-16"),
    "hex": {"picture": PNG.hex()},
    "bare hex with spaces": PNG.hex(" ").upper(),
    "PostgreSQL's hex": {"blob": "\\x" + PNG.hex()},
    "a character a byte": {"blob": {"bytes": PNG.decode("latin-1")}},
    "an MJPEG part": b"--frame\r\nContent-Type: image/png\r\n\r\n" + PNG + b"\r\n",
    "a form": b"--x1\r\nA: b\r\n\r\ngate\r\n--x1\r\nA: c\r\n\r\n" + PNG + b"\r\n--x1--\r\n",
    "DeepStream": {"sensorId": "a", "customMessage": [f"image;jpg;16x12;2027-01-15T07:59:00Z;{TEXT};"]},
    "Seldon's binData": {"binData": TEXT},
    "TF Serving's examples": {"examples": [{"encoded": {"b64": TEXT}}]},
    "V2 in binary": binary(len(PNG).to_bytes(4, "little") + PNG, [1], "BYTES"),
    "V1": {"instances": [{"image": {"b64": TEXT}}]},
    "V2": {"inputs": [{"name": "x", "shape": [1], "datatype": "BYTES", "data": [TEXT]}]},
    "CloudEvent": cloud_event(data={"instances": [{"b64": TEXT}]}),
    "CloudEvent of text": cloud_event(data=json.dumps({"image": TEXT})),
    "CloudEvent of base64 JSON": cloud_event(data_base64=b64(json.dumps({"image": TEXT}).encode())),
    "CloudEvent of an image": cloud_event(data_base64=TEXT),
}
RAW = {
    "OpenCV": {"rows": 12, "cols": 16, "type": 16, "data": BGR},
    "OpenCV, nested": {"camera": "a", "image": {"rows": "12", "cols": 16.0, "data": BGR}},
    "ROS": {"height": 12, "width": 16, "encoding": "bgr8", "step": 48, "data": BGR},
    "padded rows": {
        "height": 12,
        "width": 16,
        "encoding": "rgb8",
        "step": 51,
        "data": b64(np.pad(PIXELS, ((0, 0), (0, 1), (0, 0))).tobytes()),
    },
    "NumPy": {"shape": [12, 16, 3], "dtype": "uint8", "format": "BGR", "data": BGR},
    "V2 bytes": {"inputs": [tensor(PIXELS[None], "UINT8"), tensor(np.ones((1, 4)), "FP32", "box")]},
    "V2 planes from 0 to 1": {"inputs": [tensor(PLANES[None] / 255, "FP32")]},
    "V2 planes from 0 to 255": {"inputs": [tensor(PLANES * 1.0, "FP32")]},
    "V2 in base64": {"inputs": [tensor(PIXELS, "UINT8") | {"data": b64(PIXELS.tobytes())}]},
    "V2 with its shape as text": {"inputs": [tensor(PIXELS, "UINT8") | {"shape": ["12", "16", 3.0]}]},
    "V2 in binary": binary((PLANES / 255).astype("<f4").tobytes(), [1, 3, 12, 16], "FP32"),
    "TF Serving's named rows": {"instances": [{"input_1": PIXELS.tolist(), "size": [12, 16]}]},
    "TF Serving's columns": {"signature_name": "serve", "inputs": [PIXELS.tolist()]},
    "TF Serving's named columns": {"inputs": {"x": [(PIXELS / 255).tolist()]}},
    "Seldon's ndarray": {"data": {"names": [], "ndarray": [PIXELS.tolist()]}},
    "Seldon's tensor": {"data": {"tensor": {"shape": [1, 12, 16, 3], "values": PIXELS.ravel().tolist()}}},
    "Seldon's tftensor": {
        "data": {
            "tftensor": {
                "dtype": "DT_UINT8",
                "tensorShape": {"dim": [{"size": str(size)} for size in (1, 12, 16, 3)]},
                "tensorContent": b64(PIXELS.tobytes()),
            }
        }
    },
    "V1 lists": {"instances": [PIXELS.tolist()]},
}


@pytest.mark.parametrize("form", ENCODED)
def test_an_encoded_image_is_found_with_no_settings(form):
    assert only(ENCODED[form]).image == PNG


@pytest.mark.parametrize("form", RAW)
def test_raw_pixels_come_out_as_rgb(form):
    assert np.array_equal(only(RAW[form]).image, PIXELS)


def test_sixteen_bit_pixels_keep_their_values_in_either_byte_order():
    grey = PIXELS[..., :1].astype(np.uint16) * 16
    for order, big in ("<u2", 0), (">u2", 1):
        fields = {"height": 12, "width": 16, "encoding": "mono16", "is_bigendian": big}
        assert np.array_equal(only(fields | {"data": b64(grey.astype(order).tobytes())}).image, grey)


@pytest.mark.parametrize("start", [b"{ ", b"\xff\x0a", b"\0\0"])
def test_a_bare_buffer_is_pixels_whatever_it_begins_like(start):
    data = start + PIXELS.tobytes()[2:]
    assert only(data, shape=(12, 16, 3), channel_order="rgb").image.tobytes() == data


def test_a_normalised_tensor_is_undone_with_its_mean_and_std():
    assert np.array_equal(only(normalised(PIXELS), **IMAGENET).image, PIXELS)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        ("camera offline", "text"),
        (pickle.dumps(PNG), "pickle, which is never opened; envelope.plugin"),
        (b"\x93NUMPY\x01\0", "NumPy array; envelope.plugin"),
        (gzip.compress(PNG), "gzip"),
        (b"\n\x04gate\x12\xff\x04" + PNG, "at byte 9, inside a form such as Protobuf"),
        ({"image": b64(TEXT.encode())}, "encoded once more"),
        ({"image": str(PNG)}, "Python's repr"),
        ({"image": PNG.decode(errors="replace")}, "reading it as UTF-8"),
        (b"\x07" + PIXELS.tobytes(), "set envelope.shape"),
        (binary(PIXELS.tobytes(), [12, 16, 3], "UINT8")[:-1], "binary_data_size"),
        (b"\0\0\0\0\x07record", "envelope.schema_registry"),
        (json.dumps({"image": TEXT})[:100], "begins like JSON"),
        (f'{{"image": "{TEXT}", "image": "{b64(OTHER_PNG)}"}}', "two different values"),
        ("[" * 100_000, "nested too deeply"),
        ("[" + "0," * 5_000_001, "more than 5,000,000 values"),
        ({"status": "ok", "count": 3}, "its fields: status, count"),
        ({"image": None}, "image: it is missing or null"),
        ({"image": "@@@", "thumbnail": TEXT}, "image: it is text"),
        ({"image": TEXT[:90] + "*" + TEXT[90:]}, "nor valid base64"),
        ({"left": TEXT, "right": TEXT}, "left and right; set envelope.image"),
        ({"images": [TEXT] * 257}, "more than 256 images"),
        ({"height": 12, "width": 16, "data": BGR}, "RGB or BGR; set envelope.channel_order"),
        ({"rows": 12, "cols": 17, "data": BGR}, "17×12 raw pixels"),
        ({"rows": 12, "cols": 12, "type": 5, "data": BGR}, "float32"),
        ({"height": 12, "width": 16, "encoding": "yuv444", "data": BGR}, "yuv444"),
        (normalised(PIXELS), "set envelope.mean and envelope.std"),
        (normalised(PIXELS // 4 + 180), "set envelope.mean and envelope.std"),
        ({"inputs": [tensor(PIXELS, "UINT8") | {"shape": [12, 15, 3]}]}, "of the shape"),
        ({"inputs": [tensor(PIXELS * np.nan, "FP32")]}, "not pixels"),
        ({"outputs": [tensor(PIXELS, "UINT8")]}, "holds no image"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_bad_or_ambiguous_message_is_one_reject_that_names_the_cause(value, cause):
    before, frame, after = opened(PNG, value, PNG)
    assert frame.image is None
    assert cause in frame.error
    assert before.image == after.image == PNG


@pytest.mark.parametrize(
    "value",
    [
        {"instances": [{"b64": TEXT}, {"b64": "broken"}, {"b64": b64(OTHER_PNG)}]},
        {"frames": [{"jpeg": TEXT}, {}, {"jpeg": b64(OTHER_PNG)}]},
        {"inputs": [{"shape": [3, 1], "datatype": "BYTES", "data": [[TEXT], [""], [b64(OTHER_PNG)]]}]},
    ],
)
def test_one_bad_image_of_a_message_does_not_lose_the_others(value):
    frames = opened(value)
    assert [(frame.item, frame.image) for frame in frames] == [(0, PNG), (1, None), (2, OTHER_PNG)]
    assert "[1]" in frames[1].error


def test_a_path_settles_which_image_is_meant():
    value = {"left": b64(OTHER_PNG), "right.eye": [{"b64": TEXT}]}
    for path in '"right.eye"', '"right.eye"[0].b64', '$."right.eye"[*]':
        assert only(value, image=path).image == PNG
    assert "nothing at rigth (envelope.image)" in only(value, image="rigth").error


@pytest.mark.parametrize("path", ["", "a..b", "a[", "a[-1]", "$keys", "a b", "a."])
def test_a_malformed_path_is_refused_at_start(path):
    with pytest.raises(ValidationError, match="not a path"):
        EnvelopeSettings(image=path)


def test_a_plugin_can_read_any_other_format(tmp_path, monkeypatch):
    (tmp_path / "my_format.py").write_text(
        "def read(message):\n"
        "    camera, image = message.value.split(b'|', 1)\n"
        "    return {'camera': camera, 'image': image}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    good, bad = opened(b"dock|" + PNG, b"no bar", plugin="my_format:read")
    assert (good.source, good.image) == ("dock", PNG)
    assert "envelope.plugin raised ValueError" in bad.error
    with pytest.raises(ConfigError, match="my_format:raed"):
        opened(plugin="my_format:raed")


def test_a_file_is_never_unpacked():
    def file(value, error=None):
        return Message(Position("file", "/in/dock/1.png", -1, 0, 0), value, b"dock", (), NOW - 5, NOW, error)

    text, unread = opened(
        file(message({"image": TEXT}).value), file(None, "Permission denied"), source="$topic"
    )
    assert (text.source, text.event_time, text.image[:1]) == ("dock", NOW - 5, b"{")
    assert (unread.image, unread.error) == (None, "Permission denied")
