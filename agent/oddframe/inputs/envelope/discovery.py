"""Finds the fields of a message that hold its images. Content counts for more than names do."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import islice
from typing import Any

import numpy as np

from oddframe.config.field_path import Steps, spell_path
from oddframe.errors import ImageError
from oddframe.imaging.formats import image_format
from oddframe.imaging.inputs import is_image_name
from oddframe.inputs.envelope.buffers import declared_size
from oddframe.inputs.envelope.documents import text_head
from oddframe.inputs.envelope.fields import MOST_KEYS, Field, Unsettled, plain
from oddframe.inputs.envelope.pointers import is_object_event, is_pointer
from oddframe.inputs.envelope.tensors import has_image_shape, is_tensor

MOST_IMAGES = 256
_MOST_FIELDS = 5000
_FIRST_MEMBERS = 16
_DEEPEST = 16

_PICTURE = "image|img|frame|photo|picture|snapshot|jpe?g|png"
_IMAGE_NAME = re.compile(
    f"({_PICTURE})?(s|data|bytes|b64|base64|database64)?|pixels|payload|content|instances"
)
_POINTER_NAME = re.compile(f"({_PICTURE}|file|s3|object)?(ur[il]|path|location|href)s?")
_REQUEST_FIELDS = frozenset(("inputs", "instances", "examples", "ndarray", "tftensor", "binData", "strData"))
_SIDELINE = re.compile("thumb|preview|mask|crop|overlay|annotated|heatmap|icon|avatar")


class _Evidence(IntEnum):
    """The strongest first."""

    ENCODED = auto()
    PIXELS = auto()
    OBJECT_EVENT = auto()
    POINTER_TO_IMAGE = auto()
    POINTER = auto()
    NAME = auto()
    SIDELINE = auto()


def locate(document: Field, path: Steps | None) -> list[Field]:
    """The fields to read images from: at or below `path`, or else wherever they are."""
    starts = list(islice(document.select(path or ()), MOST_IMAGES + 1))
    if path and all(start.value is None for start in starts):
        raise ImageError(
            f"the message has nothing at {spell_path(path)} (envelope.image){_contents(document)}"
        )
    found = (field for start in starts for field in ([start] if _is_leaf(start) else _discover(start)))
    return list(islice(found, MOST_IMAGES + 1))


def pattern(field: Field) -> Steps:
    """The path to this field and its like in the same lists. No two inputs of a request are alike."""
    *inner, root = field.outwards()
    steps = ((each.steps[-1], is_tensor(each.value)) for each in reversed(inner))
    return (*root.steps, *(... if isinstance(step, int) and not tensor else step for step, tensor in steps))


def _discover(start: Field) -> Iterator[Field]:
    depth = len(start.steps)
    found: dict[_Evidence, dict[Steps, None]] = {}
    for field in _leaves(start):
        if (evidence := _evidence(field)) is not None:
            names = _names(field, depth)
            if "outputs" in names or "predictions" in names:
                continue
            if any(map(_SIDELINE.search, names)):
                evidence = _Evidence.SIDELINE
            found.setdefault(evidence, {})[pattern(field)] = None
    if not found:
        raise ImageError(f"the message holds no image{_contents(start)}; if it does, set envelope.image")
    first, *others = found[min(found)]
    if others:
        places = " and ".join(map(spell_path, [first, *others[:3]]))
        raise Unsettled(f"the image could be at {places}", image=spell_path(first))
    return start.select(first[depth:])


def _leaves(start: Field) -> Iterator[Field]:
    """Level by level, so that a deep tree of results cannot use up the search before the image is seen."""
    level, room = [start], _MOST_FIELDS
    for _ in range(_DEEPEST):
        level = list(islice((child for field in level for child in _searched(field)), room))
        room -= len(level)
        yield from filter(_is_leaf, level)
        level = [field for field in level if not _is_leaf(field)]
        if not level:
            return


def _searched(field: Field) -> Iterator[Field]:
    # A list's first members show what the rest are.
    return islice(field.children(), _FIRST_MEMBERS if isinstance(field.value, list) else MOST_KEYS)


def _is_leaf(field: Field) -> bool:
    value = field.value
    if isinstance(value, dict):
        return is_tensor(value) or is_object_event(value)
    if isinstance(value, list):
        return field.steps[-1:] != ("instances",) and isinstance(_first(value), int | float)
    return True


def _evidence(field: Field) -> _Evidence | None:
    value = field.value
    if isinstance(value, int | float):
        return None
    if is_object_event(value):
        return _Evidence.OBJECT_EVENT
    if is_tensor(value):
        if has_image_shape(value["shape"]):
            # Two axes are more often a batch of feature vectors.
            return _Evidence.PIXELS if len(value["shape"]) > 2 else _Evidence.NAME
        value = _first(value["data"])
    if isinstance(value, str) and is_pointer(value):
        if not value.startswith("/") and "://" not in value:  # The name that the file had, most likely.
            return _Evidence.SIDELINE
        if is_image_name(value.partition("?")[0]):
            return _Evidence.POINTER_TO_IMAGE
        named = _IMAGE_NAME.fullmatch(field.name) or _POINTER_NAME.fullmatch(field.name)
        return _Evidence.POINTER if named else None
    if _begins_like_image(value):
        return _Evidence.ENCODED
    if isinstance(value, np.ndarray) or (is_request(field) and _is_nested_image(value)):
        return _Evidence.PIXELS
    if not (isinstance(value, str | bytes | list | None) and _IMAGE_NAME.fullmatch(field.name)):
        return None
    if value and len(value) > 1 and (isinstance(value[0], list) or declared_size(field)):
        return _Evidence.PIXELS
    return _Evidence.NAME


def is_request(field: Field) -> bool:
    """Whether it is where KServe, TF Serving or Seldon keep a model's input."""
    return not _REQUEST_FIELDS.isdisjoint(field.steps) or field.steps[-2:] == ("data", "tensor")


def _is_nested_image(value: object) -> bool:
    shape = []
    while isinstance(value, list) and value:
        shape.append(len(value))
        value = value[0]
    return len(shape) > 2 and has_image_shape(shape)


def _begins_like_image(value: object) -> bool:
    head = text_head(value) if isinstance(value, str) and len(value) > 16 else value
    # A bare JPEG XL stream has two bytes of signature, which one random token in 65,536 shares.
    return isinstance(head, bytes) and image_format(head) is not None and not head.startswith(b"\xff\x0a")


def _first(value: Any) -> Any:
    while isinstance(value, list) and value:
        value = value[0]
    return value


def _names(field: Field, depth: int) -> list[str]:
    names = [*field.steps[depth:], field.value.get("name")] if is_tensor(field.value) else field.steps[depth:]
    return [plain(name) for name in names if isinstance(name, str)]


def _contents(field: Field) -> str:
    if not isinstance(field.value, dict) or not field.value:
        return ""
    return f" (its fields: {', '.join(str(key)[:40] for key in islice(field.value, 12))})"
