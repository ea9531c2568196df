"""Images as Python holds them, brought to what the decoder takes."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddframe.errors import ImageError, InputError
from oddframe.imaging.inputs import find_images
from oddframe.imaging.pixels import as_rgb, upright
from oddframe.imaging.readers import from_pillow
from oddframe.imaging.stacks import CHANNELS, as_stack
from oddframe.records import Payload

if TYPE_CHECKING:
    import torch

OneImage: TypeAlias = "str | os.PathLike[str] | bytes | Image.Image | NDArray[Any] | torch.Tensor"
Images: TypeAlias = "OneImage | Iterable[OneImage]"


def each_image(images: Images) -> Iterator[tuple[str | None, Payload | Path]]:
    """Each image, with its name if it came from a file. A path, array or tensor may stand for many."""
    if isinstance(images, str | os.PathLike):
        yield from find_images([Path(images)])
    elif isinstance(images, bytes | bytearray | memoryview):
        yield None, bytes(images)
    elif isinstance(images, Image.Image):
        yield None, _pillow_pixels(images)
    elif hasattr(images, "shape"):
        yield from ((None, image) for image in _stack(images))
    # An open file would be taken for an image a line.
    elif isinstance(images, Iterable) and not isinstance(images, io.IOBase):
        for member in images:
            yield from each_image(member)
    else:
        raise InputError(f"a {type(images).__name__} is not a path, bytes, a PIL image, an array or a tensor")


def _pillow_pixels(image: Image.Image) -> Payload:
    try:
        samples, orientation, _ = from_pillow(image)
        return upright(as_rgb(samples), orientation)
    except (OSError, ImageError) as error:
        raise InputError(f"cannot read {getattr(image, 'filename', '') or 'a PIL image'}: {error}") from error


def _stack(array: Any) -> NDArray[Any]:
    if hasattr(array, "detach"):
        # NumPy has no bfloat16.
        array = (array.float() if array.is_floating_point() else array).detach().cpu()
    # A copy, because scoring reads ahead, and a capture loop may hand over the same buffer again.
    pixels = np.asarray(array).copy()
    if pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[-1] not in CHANNELS and _channels_first(array)):
        pixels = pixels[None]
    stack = as_stack(pixels)
    if stack is None:
        raise InputError(f"an array of shape {pixels.shape} is neither an image nor a stack of images")
    return stack


def _channels_first(array: Any) -> bool:
    """Whether (C, H, W) is one image. A tensor's is; three grey images in an array would look the same."""
    if len(array) == 1 or len(array) not in CHANNELS:
        return False
    if hasattr(array, "detach"):
        return True
    raise InputError(
        f"an array of shape {array.shape} could be one image or {len(array)} grey ones; "
        "pass array[None] for one, or list(array) for several"
    )
