"""A JPEG is read if all its pixels are there, and refused if they are not, whatever else is odd about it."""

import re

import numpy as np
import pytest

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.decode import decode
from tests.support.pictures import picture, saved

END = b"\xff\xd9"
KINDS = {
    "plain": {},
    "restarts": {"restart_marker_rows": 1},
    "optimised": {"optimize": True, "subsampling": 0},
    "progressive": {"progressive": True},
}


def before(marker, stray):
    return lambda data: data.replace(marker, stray + marker, 1)


QUIRKS = {
    "no end marker": lambda data: data[:-2],
    "half an end marker": lambda data: data[:-1],
    "zeros for an end marker": lambda data: data[:-2] + bytes(500),
    "another image for an end marker": lambda data: data[:-2] + data[:300],
    "a line break first": lambda data: b"\r\n" + data,
    "a byte after the start": lambda data: data[:2] + b"\0" + data[2:],
    "bytes before the tables": before(b"\xff\xdb", bytes(8)),
    "a byte before the scan": before(b"\xff\xda", b"\x17"),
    "bytes before the end": before(END, b"\x11" * 9),
    "an unknown marker before the end": before(END, b"\xff\x3c"),
    "bytes before each restart": lambda data: re.sub(rb"\xff[\xd0-\xd7]", b"\x11" * 9 + rb"\g<0>", data),
}


def pixels(data):
    return decode(data, ImageSettings())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_whole_picture_is_read_as_its_tidy_twin(kind, quirk):
    for seed in range(10):
        data = saved(picture(seed=seed), "JPEG", **KINDS[kind])
        assert np.array_equal(pixels(QUIRKS[quirk](data)), pixels(data))


@pytest.mark.parametrize("kind", ["plain", "restarts", "optimised"])
@pytest.mark.parametrize("quirk", ["bytes before the tables", "bytes before each restart"])
@pytest.mark.parametrize("ending", [b"", END, bytes(500)], ids=["bare", "marker", "zeros"])
def test_a_cut_picture_is_refused_wherever_it_is_cut(kind, quirk, ending):
    data = QUIRKS[quirk](saved(picture(), "JPEG", **KINDS[kind]))
    # Within the last block, filler can happen to end the picture as the real data would.
    for length in range(data.index(b"\xff\xda"), len(data) - (24 if ending.startswith(b"\0") else 16)):
        with pytest.raises(ImageError, match="truncated"):
            pixels(data[:length] + ending)
