"""Turns what a field holds into images."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from oddframe.config.envelope import EnvelopeSettings
from oddframe.errors import ImageError
from oddframe.imaging.formats import describe_other, image_format, is_other
from oddframe.inputs.envelope.buffers import declared_size, raw_pixels
from oddframe.inputs.envelope.documents import from_text, text_head
from oddframe.inputs.envelope.fields import Field
from oddframe.inputs.envelope.pointers import Pointer, event_pointer, is_object_event, is_pointer
from oddframe.inputs.envelope.tensors import is_tensor, tensor_images
from oddframe.records import Payload

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff(?:\xe0..JFIF|\xe1..Exif|\xdb\0[\x43\x84]|\xfe\0)|\x89PNG\r\n", re.DOTALL
)


def members(field: Field) -> Iterable[Field]:
    """A tensor of strings is a batch of encoded images, each of which may be bad on its own."""
    of_strings = is_tensor(field.value) and field.value.get("datatype", "BYTES") == "BYTES"
    if of_strings and isinstance(data := field.value["data"], list):
        batch = field.child("data")
        if data and isinstance(data[0], str | bytes):
            return batch.children()
        if data and isinstance(data[0], list) and data[0] and isinstance(data[0][0], str | bytes):
            return batch.select((..., ...))
    return [field]


def contents(field: Field, settings: EnvelopeSettings) -> Iterable[Payload | Pointer]:
    value = field.value
    if is_object_event(value):
        return [event_pointer(value)]
    if is_tensor(value):
        data = from_text(value["data"]) if isinstance(value["data"], str) else value["data"]
        if isinstance(data, bytes) and image_format(data):
            return [data]
        return tensor_images(data, settings, value["shape"], value.get("datatype") or value.get("dtype"))
    if isinstance(value, list) and value and isinstance(value[0], int):
        value = _as_bytes(value)
    if isinstance(value, list | np.ndarray):
        return tensor_images(value, settings)
    if isinstance(value, str):
        if is_pointer(value):
            return [Pointer(value.strip())]
        value = from_text(value)
    if not isinstance(value, bytes):
        raise ImageError("it is missing or null" if value is None else f"it is a {type(value).__name__}")
    encoded = image_format(value)
    # Raw pixels can begin with the two bytes of JPEG XL's signature.
    if encoded in (None, "JPEG XL") and value and (size := declared_size(field) or settings.shape):
        try:
            return [raw_pixels(value, size, field.siblings(), settings)]
        except ImageError:
            if not encoded:
                raise
    if not encoded:
        raise ImageError(_what_instead(value, was_text=isinstance(field.value, str)))
    return [value]


def _what_instead(value: bytes, *, was_text: bool) -> str:
    """The form that it seems to be in, and the setting that would read it."""
    form = describe_other(value)
    if not value:
        return form
    if image_format(text_head(value[:320].decode("latin-1"))):
        return "it is an image in base64 or hex that was encoded once more; set envelope.plugin to undo that"
    if is_other(value):
        return f"{form}; envelope.plugin can read other forms"
    if inside := _SIGNATURE.search(value):
        return (
            f"it has an image at byte {inside.start()}, inside a form such as Protobuf, MessagePack or BSON; "
            "set envelope.plugin to read that"
        )
    return f"{'it is text, and not an image in base64' if was_text else form}; for raw pixels, set envelope.shape"


def _as_bytes(numbers: list[int]) -> bytes:
    """As Node writes a Buffer, and Java a signed byte[]."""
    try:
        return bytes(number + 256 if -128 <= number < 0 else number for number in numbers)
    except (TypeError, ValueError):
        raise ImageError("it is a flat list of numbers that are not all bytes") from None
