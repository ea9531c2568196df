"""JPEG XL. Its binding cannot tell a size without decoding, so the size header is read here."""

import imagecodecs

from oddframe.errors import ImageError
from oddframe.imaging.pixels import Decoded, check_size

_SIGNATURE = b"\xff\x0a"
_SIDE_BITS = (9, 13, 18, 30)
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_HEADER_BYTES = 11


def read_jpegxl(data: bytes, max_pixels: int) -> Decoded:
    check_size(*_size(_codestream_head(data)), max_pixels)
    # libjxl applies the orientation itself.
    return Decoded(imagecodecs.jpegxl_decode(data, 0, numthreads=1))


def _codestream_head(data: bytes) -> bytes:
    if data.startswith(_SIGNATURE):
        return data[:_HEADER_BYTES]
    head, at = b"", 0
    while at < len(data) and len(head) < _HEADER_BYTES:
        length, kind, body = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8], at + 8
        if length == 1:
            length, body = int.from_bytes(data[body : body + 8]), body + 8
        at = max(at + length, body) if length else len(data)
        if kind in (b"jxlc", b"jxlp"):
            body += 4 if kind == b"jxlp" else 0
            head += data[body : min(at, body + _HEADER_BYTES)]
    if not head.startswith(_SIGNATURE):
        raise ImageError("it is truncated or corrupt: the container holds no codestream")
    return head


def _size(head: bytes) -> tuple[int, int]:
    """The SizeHeader of ISO/IEC 18181-1, whose bits run from the lowest."""
    bits = int.from_bytes(head[len(_SIGNATURE) :], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    small = take(1)

    def side() -> int:
        return 8 * (take(5) + 1) if small else take(_SIDE_BITS[take(2)]) + 1

    height = side()
    if ratio := take(3):
        across, down = _RATIOS[ratio - 1]
        return height * across // down, height
    return side(), height
