"""The paper's L: a view's losslessly compressed length, less the bytes that are the same for every view.

Baselines are calibrated on these exact settings. `fingerprint` notices when they, or a library, change.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from oddframe.imaging.prepared import SIDE
from oddframe.imaging.preprocessing import Preprocessing

_Stream = bytes | bytearray
# From this release on, a JPEG 2000's `resolutions` are its wavelet levels and the full size; before, the levels alone.
_COUNTS_FULL_SIZE = [int(part) for part in imagecodecs.__version__.split(".")[:3]] >= [2026, 11, 11]


class Codec(NamedTuple):
    encode: Callable[[NDArray[np.uint8]], _Stream]
    content: Callable[[_Stream], int]
    """How many bytes of a stream depend on the pixels."""

    def length(self, view: NDArray[np.uint8]) -> float:
        """In bits per dimension."""
        return 8 * self.content(self.encode(np.ascontiguousarray(view))) / view.size


def _png_content(stream: _Stream) -> int:
    # A view fits in one IDAT chunk, whose length stands after the signature and IHDR. Zlib's wrapper takes 6.
    return int.from_bytes(stream[33:37], "big") - 6


def _jpeg2000_content(stream: _Stream) -> int:
    # Between the start-of-data and end-of-codestream markers.
    return len(stream) - stream.index(b"\xff\x93") - 4


def _jpegxl_content(stream: _Stream) -> int:
    # The signature, the image header and the frame header.
    return len(stream) - 9


def _webp_content(stream: _Stream) -> int:
    # The VP8L chunk's length leaves out RIFF's wrapper and padding. Its signature and the size take 5.
    return int.from_bytes(stream[16:20], "little") - 5


@cache
def codecs(wavelets: int) -> dict[str, Codec]:
    resolutions = wavelets + _COUNTS_FULL_SIZE
    return {
        "png": Codec(partial(imagecodecs.png_encode, level=9), _png_content),
        # Part 15's block coder is ten times as fast as Part 1's, and its lengths follow them with r = 0.997.
        "jpeg2000": Codec(
            partial(imagecodecs.htj2k_encode, reversible=True, resolutions=resolutions), _jpeg2000_content
        ),
        # Effort 3 is the first with the weighted predictor; effort 4 takes three times as long.
        "jpegxl": Codec(
            partial(imagecodecs.jpegxl_encode, lossless=True, effort=3, numthreads=1), _jpegxl_content
        ),
        "webp": Codec(partial(imagecodecs.webp_encode, level=0, lossless=True, method=0), _webp_content),
    }


def lengths(view: NDArray[np.uint8], preprocessing: Preprocessing) -> NDArray[np.float32]:
    """Bits per dimension, for each of the preprocessing's compressors."""
    return np.array(
        [codecs(preprocessing.wavelets)[name].length(view) for name in preprocessing.compressors], np.float32
    )


def fingerprint(preprocessing: Preprocessing) -> dict[str, list[float]]:
    """Each compressor's lengths for fixed images, from smooth to noisy, in bits per dimension."""
    table = np.stack([lengths(probe, preprocessing) for probe in _probes()], axis=1)
    return dict(zip(preprocessing.compressors, table.tolist(), strict=True))


def _probes() -> list[NDArray[np.uint8]]:
    # Integer arithmetic only: NumPy does not promise the same random numbers in every release.
    y, x, channel = np.indices((SIDE, SIDE, 3), np.int64)
    place = (y * SIDE + x) * 3 + channel
    noise = place**3 % 8191
    shading = 40 + 2 * x + y * (channel + 1) + 30 * (x * y % 300 > 150)
    colour = [(shading + noise % spread).astype(np.uint8) for spread in (1, 4, 12, 40, 256)]
    return [*colour, colour[2][..., [1, 1, 1]]]
