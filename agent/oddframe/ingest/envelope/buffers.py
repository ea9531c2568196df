"""Raw pixel buffers, with their size in the fields beside them as OpenCV and ROS write it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.config.envelope import EnvelopeSettings
from oddframe.errors import ImageError
from oddframe.ingest.envelope.fields import Field, plain
from oddframe.records import Payload

_SIZES = (("rows", "cols"), ("rows", "columns"), ("height", "width"))
_LAYOUT = re.compile(r"(?P<order>rgba?|bgra?|mono|gr[ae]y(?:scale)?|l)(?P<bits>8|16|24|32|48|64)?(?:le)?")
_NOT_RGB = re.compile(r"yu|uyvy|nv[12]|i420|yv12|bayer|argb|abgr|hsv|\d+[fs]c\d")


def declared_size(field: Field) -> tuple[int, ...] | None:
    """Height, width and, if the message gives them, channels."""
    beside = field.siblings()
    for names in _SIZES:
        if all(name in beside for name in names):
            size = tuple(_count(beside.get(name)) for name in (*names, "channels"))
            if size[0] and size[1]:
                return size if size[2] else size[:2]
    return None


def raw_pixels(
    data: bytes, size: tuple[int, ...], beside: Mapping[str, Any], settings: EnvelopeSettings
) -> Payload:
    height, width = size[:2]
    order, wide = _layout(beside)
    step = _count(beside.get("step") or beside.get("stride")) or len(data) // height
    sample = np.dtype((">u2" if beside.get("isbigendian") else "<u2") if wide else "u1")
    channels = size[2] if len(size) > 2 else len(order or "") or step // width // sample.itemsize
    row = width * channels * sample.itemsize
    padded = step > row and ("step" in beside or "stride" in beside)
    if channels not in (1, 3, 4) or len(data) != step * height or not (step == row or padded):
        raise ImageError(
            f"its {len(data):,} bytes are neither an encoded image nor {width}×{height} raw pixels "
            "of 1, 3 or 4 channels"
        )
    rows = np.frombuffer(data, np.uint8).reshape(height, step)[:, :row]
    pixels = rows.view(sample).reshape(height, width, channels).astype(sample.newbyteorder("="), copy=False)
    # Rows and columns are how OpenCV, whose order is BGR, speaks of a size.
    order = order or settings.channel_order or ("bgr" if "rows" in beside else None)
    if channels > 1 and not order:
        raise ImageError('its raw pixels could be RGB or BGR; set envelope.channel_order to "rgb" or "bgr"')
    return in_rgb_order(pixels, order)


def in_rgb_order(pixels: NDArray[Any], order: str | None) -> NDArray[Any]:
    if pixels.ndim < 3 or pixels.shape[2] < 3 or not (order or "").startswith("bgr"):
        return pixels
    return pixels[..., ::-1] if pixels.shape[2] == 3 else pixels[..., [2, 1, 0, 3]]


def _layout(beside: Mapping[str, Any]) -> tuple[str | None, bool]:
    """The channels, a letter each, if a field names them; and whether a sample takes two bytes."""
    for name in ("encoding", "pixelformat", "pixfmt", "format", "mode", "colorspace", "channelorder"):
        text = plain(beside.get(name, ""))
        if found := _LAYOUT.fullmatch(text):
            order = found["order"] if found["order"][:3] in ("rgb", "bgr") else "l"
            return order, found["bits"] in ("16", "48", "64")
        if _NOT_RGB.match(text):
            raise ImageError(f"its raw pixels are {text}; convert them to RGB, BGR or grey")
    return None, plain(beside.get("dtype", "")) == "uint16"


def _count(value: object) -> int:
    """A positive whole number however it is written, or else 0."""
    found = re.fullmatch(r"([0-9]{1,9})(\.0)?", str(value)) if isinstance(value, int | float | str) else None
    return int(found[1]) if found else 0
