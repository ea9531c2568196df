"""JPEG, which needs care: libjpeg fills in whatever is missing from a file and merely warns."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image

from oddframe.errors import ImageError
from oddframe.imaging.pixels import Decoded, check_size, exif_orientation, is_large, scaled

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_EXIF, _SCAN = 0xE1, 0xDA
_END = b"\xff\xd9"
# The end marker, or any other that cannot come within or between scans.
_AFTER_SCANS = re.compile(rb"\xff[^\0\xff\xd0-\xd7\xc4\xcc\xda\xdb\xdd\xe0-\xef\xfe]")
# Data for the rest of a scan, and for the next restart interval whatever its number.
_FILLER = b"".join(b"\xb5\x6d" * 16 + bytes([0xFF, marker]) for marker in (*range(0xD0, 0xD8), 0xD0))
# The warnings that mean lost pixels. Others, such as padding before a marker, are usual from cameras.
_DAMAGE = re.compile("premature end|bad (huffman|arithmetic) code|instead of RST|progression", re.IGNORECASE)
# The data of a whole file may itself end in a zero or two.
_KEPT_ZEROS = 2


def read_jpeg(data: bytes, max_pixels: int, *, halve: bool = False) -> Decoded:
    """With `halve`, libjpeg halves a large frame where it can, which saves a quarter of its time."""
    data = data[data.index(b"\xff\xd8") :]
    header, orientation, scan = None, None, None
    for marker, start, end in _segments(data):
        if marker in _FRAME_MARKERS:
            header = struct.unpack_from(">BHHB", data, start)
            check_size(header[2], header[1], max_pixels)
        elif marker == _EXIF and data.startswith(b"Exif", start):
            orientation = orientation or exif_orientation(data[start:end])
        elif marker == _SCAN:
            scan = end
            break
    if header is None or scan is None:
        raise ImageError("it is truncated: the data stops before the pixels")
    bits, height, width, channels = header
    factor = 2 if halve and channels != 4 and is_large(width, height) else 1
    size = -(-width // factor), -(-height // factor)
    samples = _strictly(data, channels, *size) if data.rfind(_END, scan) > 0 else None
    if samples is None:
        data = _scans(data, scan) + _END
        # libjpeg tells only of its first warning. If what follows the data changes the picture, the data ran out.
        # This binding also reads 12 bits and unusual subsampling.
        samples = imagecodecs.jpeg8_decode(data)
        if not np.array_equal(samples, imagecodecs.jpeg8_decode(data[:-2] + _FILLER + _END)):
            raise ImageError("it is truncated: the data stops before the last pixel")
        if factor > 1 and bits == 8:
            # Padding that libjpeg warns of must not change a frame's scores.
            samples = np.asarray(_drafted(data, width // factor, height // factor))
    if channels == 4:
        # Pillow knows which writers store their inks inverted.
        samples = np.asarray(_drafted(data, width, height).convert("RGB"))
    halved_from = None if samples.shape[:2] == (height, width) else (width, height)
    return Decoded(scaled(samples, bits) if 8 < bits < 16 else samples, orientation, halved_from)


def _drafted(data: bytes, width: int, height: int) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    image.draft(None, (width, height))
    return image


def _strictly(data: bytes, channels: int, width: int, height: int) -> Any:
    """None if libjpeg stopped at something that may be harmless."""
    try:
        space = "GRAY" if channels == 1 else "RGB"
        return simplejpeg.decode_jpeg(data, space, min_width=width, min_height=height, strict=True)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise ImageError(f"it is truncated or corrupt ({error})") from None
        return None


def _scans(data: bytes, scan: int) -> bytes:
    """The file up to the end of its last scan. Zeros that fill up a cut file would decode as pixels."""
    if found := _AFTER_SCANS.search(data, scan):
        return data[: found.start()]
    return data[: len(data.rstrip(b"\0")) + _KEPT_ZEROS].rstrip(b"\xff")


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker, with the start and end of its body."""
    end = 2
    while found := _MARKER.search(data, end):
        end = found.end(1) + max(int.from_bytes(found[2]), 2)
        yield found[1][0], found.end(), end
