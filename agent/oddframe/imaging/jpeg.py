"""JPEG, which needs care: libjpeg fills in whatever is missing from a file and merely warns."""

import io
import re
import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image

from oddframe.errors import ImageError
from oddframe.imaging.pixels import Decoded, check_size, exif_orientation, scaled

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_EXIF, _SCAN = 0xE1, 0xDA
_END = b"\xff\xd9"
# The warnings that mean lost pixels. Others, such as padding before a marker, are usual from cameras.
_DAMAGE = re.compile("premature end|bad (huffman|arithmetic) code|instead of RST|progression", re.IGNORECASE)


def read_jpeg(data: bytes, max_pixels: int) -> Decoded:
    header, orientation, scan = None, None, len(data)
    for marker, start, end in _segments(data):
        if marker in _FRAME_MARKERS:
            header = struct.unpack_from(">BHHB", data, start)
            check_size(header[2], header[1], max_pixels)
        elif marker == _EXIF and data.startswith(b"Exif", start):
            orientation = orientation or exif_orientation(data[start:end])
        elif marker == _SCAN:
            scan = end
            break
    if header is None or data.rfind(_END, scan) < 0:
        raise ImageError("it is truncated: the data stops before the end-of-image marker")
    bits, _, _, channels = header
    try:
        samples = simplejpeg.decode_jpeg(data, "GRAY" if channels == 1 else "RGB", strict=True)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise ImageError(f"it is truncated or corrupt ({error})") from None
        # This binding also reads 12 bits and unusual subsampling, but keeps libjpeg's warnings to itself.
        samples = imagecodecs.jpeg8_decode(data)
    if channels == 4:
        # Pillow knows which writers store their inks inverted.
        samples = np.asarray(Image.open(io.BytesIO(data), formats=["JPEG"]).convert("RGB"))
    return Decoded(scaled(samples, bits) if 8 < bits < 16 else samples, orientation)


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker, with the start and end of its body."""
    end = 2
    while found := _MARKER.search(data, end):
        end = found.end(1) + max(int.from_bytes(found[2]), 2)
        yield found[1][0], found.end(), end
