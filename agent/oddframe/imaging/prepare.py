"""From an image to all that scoring needs of it."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddframe.config.images import COMPRESSORS, ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.compressors import codecs
from oddframe.imaging.decode import read_picture
from oddframe.imaging.look import look_of
from oddframe.imaging.pixels import halved
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.tile_statistics import measure
from oddframe.imaging.views import detail_view, large_view, masked, resized
from oddframe.records import Payload


def prepare(image: Payload | Path, preprocessing: Preprocessing, settings: ImageSettings) -> Prepared:
    """Raises ImageError for an image that cannot be read."""
    (result,) = prepare_all([(image, preprocessing)], settings)
    if isinstance(result, ImageError):
        raise result
    return result


def prepare_all(
    jobs: Sequence[tuple[Payload | Path, Preprocessing]], settings: ImageSettings
) -> list[Prepared | ImageError]:
    results = [_viewed(image, preprocessing, settings) for image, preprocessing in jobs]
    compress(
        [
            (result, preprocessing)
            for result, (_, preprocessing) in zip(results, jobs, strict=True)
            if isinstance(result, Prepared)
        ]
    )
    return results


def compress(frames: Sequence[tuple[Prepared, Preprocessing]]) -> None:
    """Fill in each frame's lengths."""
    for frame, preprocessing in frames:
        shape = 1 + (frame.detail is not None), len(preprocessing.compressors)
        frame.lengths = np.full(shape, np.nan, np.float32)
    # One codec at a time stays in the processor's caches, which saves a fifth of the time.
    for name in COMPRESSORS:
        for frame, preprocessing in frames:
            if name in preprocessing.compressors:
                codec, column = codecs(preprocessing.wavelets)[name], preprocessing.compressors.index(name)
                views = _views(frame.scene, None if name in preprocessing.not_on_detail else frame.detail)
                frame.lengths[: len(views), column] = list(map(codec.length, views))


def _viewed(
    image: Payload | Path, preprocessing: Preprocessing, settings: ImageSettings
) -> Prepared | ImageError:
    """With its lengths still to be filled in."""
    try:
        picture = read_picture(image, settings, preprocessing.bit_depth, halve=preprocessing.halve)
    except ImageError as error:
        # Its traceback would keep the frame's pixels alive until the end of the chunk.
        return ImageError(str(error))
    pixels, size = masked(picture.pixels, preprocessing.mask), (picture.width, picture.height)
    scene = resized(pixels)
    detail = detail_view(pixels, preprocessing.mask) if preprocessing.detail else None
    views = _views(scene, detail)
    return Prepared(
        scene=scene,
        detail=detail,
        lengths=np.empty(0, np.float32),
        tile_statistics=measure(pixels, scene, preprocessing.mask),
        width=picture.width,
        height=picture.height,
        digest=int.from_bytes(sha256(b"".join(view.tobytes() for view in views)).digest()[:8], signed=True),
        large=large_view(pixels, preprocessing.large) if preprocessing.large else None,
        # A camera's looks outlast its baselines, so they are taken alike under all of them.
        look=look_of(pixels if preprocessing.halve else halved(pixels), size) if preprocessing.look else None,
    )


def _views(scene: NDArray[np.uint8], detail: NDArray[np.uint8] | None) -> list[NDArray[np.uint8]]:
    return [scene] if detail is None else [scene, detail]
