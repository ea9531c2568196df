"""Whatever arrives, each message gives frames that can be stored."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddframe.config.field_path import parse_path, spell_path
from oddframe.errors import ImageError
from oddframe.inputs.envelope.documents import parse_json
from tests.support.messages import NOW, PNG, b64, message, opened

NAMES = (
    "image data b64 frames instances inputs shape datatype rows cols width height step encoding dtype type "
    "camera source id timestamp metadata url Records s3 bucket object name key specversion data_base64 sec"
)
WORDS = [
    b64(PNG),
    b64(bytes(48)),
    "UINT8",
    "FP32",
    "BYTES",
    "bgr8",
    "mono16",
    "s3://a/b.png",
    "\0\ud800",
    "{",
]
keys = st.sampled_from(NAMES.split())
scalars = (
    st.none() | st.booleans() | st.integers(-1, 9) | st.integers() | st.floats() | st.sampled_from(WORDS)
)
documents = st.recursive(
    scalars | st.text() | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=7),
    max_leaves=25,
)
configs = st.sampled_from(
    [
        {"meta": ["data", "frames[*].id", "$key", "$header.id"]},
        {"image": "frames[*]", "source": "data[*]", "id": "data", "time": "data", "time_zone": "Asia/Tokyo"},
        {"shape": (4, 4), "channel_order": "bgr", "mean": [0.5], "std": [0.5], "source_pattern": "(a)|b"},
    ]
)


def check(frames):
    assert [frame.item for frame in frames] == list(range(max(len(frames), 1)))
    for frame in frames:
        assert (frame.image is None) != (frame.error is None)
        assert "oddframe failed" not in (frame.error or "")
        assert 0 < len(frame.source) <= 200
        assert NOW - 86_400 <= frame.event_time <= NOW + 60
        texts = [frame.source, frame.error, frame.message_id, frame.meta]
        stored = json.dumps(texts, allow_nan=False, ensure_ascii=False).encode()
        assert b"\\u0000" not in stored.replace(b"\\\\", b"")


@settings(max_examples=300)
@given(documents, configs)
def test_any_json(document, config):
    check(opened(json.dumps(document), **config))


@given(documents, st.booleans())
def test_json_is_parsed_as_the_standard_library_parses_it(value, escaped):
    data = json.dumps([value], ensure_ascii=escaped).encode(errors="surrogatepass")
    assert repr(parse_json(data)) == repr(json.loads(data))


@given(documents, st.sampled_from(['"a":', '"a" :', '"\\u0061":']))
def test_a_repeated_field_is_noticed_whatever_surrounds_it(value, spelling):
    with pytest.raises(ImageError, match="two different values"):
        parse_json(f'[{json.dumps(value)}, {{"b": [{{"a": 1, {spelling} 2}}]}}]'.encode())


@given(st.binary(), st.none() | st.binary(), st.lists(st.tuples(keys, st.none() | st.binary())), configs)
def test_any_bytes(value, key, headers, config):
    check(opened(message(value, key, headers), **config))


@given(
    st.lists(
        st.text().filter(lambda key: not key.startswith("$")) | st.integers(0, 99) | st.just(...), min_size=1
    )
)
def test_a_path_that_inspect_prints_reads_back(steps):
    assert parse_path(spell_path(tuple(steps))) == tuple(steps)
