"""Raw pixel buffers, with their size in the fields beside them as OpenCV, ROS and NumPy write it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.config.envelope import EnvelopeSettings
from oddframe.errors import ImageError
from oddframe.inputs.envelope.fields import Field, Unsettled, count, plain
from oddframe.records import Payload

_SIZES = (("rows", "cols"), ("rows", "columns"), ("height", "width"))
_LAYOUT_FIELDS = ("encoding", "pixelformat", "pixfmt", "format", "mode", "colorspace", "channelorder")
_LAYOUT = re.compile(r"(?P<order>rgba?|bgra?|mono|gr[ae]y(?:scale)?|l)(?P<bits>8|16|24|32|48|64)?(?:le)?")
_NOT_RGB = re.compile(r"yu|uyvy|nv[12]|i420|yv12|bayer|argb|abgr|hsv|\d+[fs]c\d")
# The low three bits of an OpenCV matrix's type.
_OPENCV_DEPTHS = ("uint8", "int8", "uint16", "int16", "int32", "float32", "float64", "float16")


def declared_size(field: Field) -> tuple[int, ...] | None:
    """Height, width and, if the message gives them, channels."""
    beside = field.siblings()
    sizes = [[beside.get(name) for name in (*names, "channels")] for names in _SIZES]
    if isinstance(shape := beside.get("shape"), list) and len(shape) in (2, 3):
        sizes.append([*shape, 1][:3])
    for height, width, channels in (map(count, size) for size in sizes):
        if height and width:
            return (height, width, channels) if channels else (height, width)
    return None


def raw_pixels(
    data: bytes, size: tuple[int, ...], beside: Mapping[str, Any], settings: EnvelopeSettings
) -> Payload:
    height, width = size[:2]
    order, sample = _layout(beside)
    stride = count(beside.get("step") or beside.get("stride"))
    channels = size[2] if len(size) > 2 else len(order or "")
    channels = channels or (stride or len(data) // height) // width // sample.itemsize
    row = width * channels * sample.itemsize
    if channels not in (1, 3, 4) or len(data) != max(stride, row) * height:
        raise ImageError(
            f"its {len(data):,} bytes are neither an encoded image nor {width}×{height} raw pixels "
            "of 1, 3 or 4 channels"
        )
    rows = np.frombuffer(data, np.uint8).reshape(height, -1)[:, :row]
    pixels = rows.view(sample).reshape(height, width, channels).astype(sample.newbyteorder("="), copy=False)
    # Rows and columns are how OpenCV, whose order is BGR, speaks of a size.
    order = order or settings.channel_order or ("bgr" if "rows" in beside else None)
    if channels > 1 and not order:
        raise Unsettled("the raw pixels could be RGB or BGR", channel_order="bgr")
    return in_rgb_order(pixels, order)


def in_rgb_order(pixels: NDArray[Any], order: str | None) -> NDArray[Any]:
    if pixels.ndim < 3 or pixels.shape[2] < 3 or not (order or "").startswith("bgr"):
        return pixels
    swapped = pixels.copy()
    swapped[..., 0], swapped[..., 2] = pixels[..., 2], pixels[..., 0]
    return swapped


def _layout(beside: Mapping[str, Any]) -> tuple[str | None, np.dtype[Any]]:
    """The channels, a letter each, if a field names them; and the type of a sample."""
    order, sample = None, plain(beside.get("dtype", "uint8"))
    if "rows" in beside and isinstance(beside.get("type"), int):
        sample = _OPENCV_DEPTHS[beside["type"] % 8]
    for text in (plain(beside[name]) for name in _LAYOUT_FIELDS if isinstance(beside.get(name), str)):
        if found := _LAYOUT.fullmatch(text):
            order = found["order"] if found["order"][:3] in ("rgb", "bgr") else "l"
            sample = "uint16" if found["bits"] in ("16", "48", "64") else sample
        elif _NOT_RGB.match(text):
            sample = text
    if sample not in ("uint8", "uint16"):
        raise ImageError(f"its raw pixels are {sample}; send 8- or 16-bit RGB, BGR or grey")
    return order, np.dtype(sample).newbyteorder(">" if beside.get("isbigendian") else "<")
