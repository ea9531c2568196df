"""The tensors of inference requests: V2's `inputs`, V1's nested lists, and a plug-in's arrays."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.config.envelope import EnvelopeSettings
from oddframe.errors import ImageError
from oddframe.imaging.stacks import CHANNELS, as_stack
from oddframe.inputs.envelope.buffers import in_rgb_order
from oddframe.inputs.envelope.fields import Unsettled, count
from oddframe.records import Payload

_SHORTEST_SIDE = 8
_PACKED = {"uint8": "u1", "uint16": "<u2", "fp16": "<f2", "fp32": "<f4", "fp64": "<f8"}
# Bicubic resizing overshoots black and white a little.
_SLACK = 0.02
# Below this, fractions are standard deviations rather than the grey levels of a nearly black frame.
_MOST_DEVIATIONS = 8
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_SYMMETRIC = {"mean": (0.5,), "std": (0.5,)}


def is_tensor(value: object) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("shape"), list) and "data" in value):
        return False
    return "datatype" in value or isinstance(value["data"], list)


def has_image_shape(shape: list[Any]) -> bool:
    """As opposed to that of boxes, tokens or a feature vector."""
    return 2 <= len(shape) <= 4 and sum(count(n) >= _SHORTEST_SIDE for n in shape[-3:]) >= 2


def tensor_images(
    data: object, settings: EnvelopeSettings, shape: list[Any] | None = None, datatype: object = None
) -> Iterator[Payload]:
    """Channels may come first or last, and are RGB unless the settings say otherwise."""
    datatype = str(datatype or "").lower()
    try:
        if isinstance(data, bytes):
            array = np.frombuffer(data, _PACKED[datatype or "uint8"])
        else:
            array = np.asarray(data) if _all_numbers(data) else np.asarray(None)
        array = array if shape is None else array.reshape([count(n) for n in shape[:8]])
    except (KeyError, OverflowError, TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "uif" or not array.size:
        expected = (
            "a rectangle of numbers" if shape is None else f"{datatype} numbers of the shape {shape[:5]}"
        )
        raise ImageError(f"its data is not {expected}")
    lone = array.ndim == 2 or (array.ndim == 3 and len(array) == 3 and array.shape[2] not in CHANNELS)
    stack = as_stack(array[None] if lone else array)
    if stack is None or (array.ndim == 2 and not has_image_shape(list(array.shape))):
        raise ImageError(f"its shape, {list(array.shape)}, is not that of an image or of a batch of images")
    if datatype == "uint16" and stack.min() >= 0 and stack.max() < 2**16:
        stack = stack.astype(np.uint16)
    elif stack.dtype not in (np.uint8, np.uint16):
        stack = _grey_levels(stack, settings)
    return (in_rgb_order(image, settings.channel_order) for image in stack)


def _all_numbers(data: object) -> bool:
    """Checked first because NumPy would widen every value to the length of the longest string among them."""
    level: list[Any] = [data]
    while (kinds := set(map(type, level))) == {list}:
        level = list(chain.from_iterable(level))
    return kinds <= {int, float} or isinstance(data, np.ndarray)


def _grey_levels(stack: NDArray[Any], settings: EnvelopeSettings) -> NDArray[np.uint8]:
    low, high = float(stack.min()), float(stack.max())
    if not -(2**16) < low <= high < 2**16:
        raise ImageError(f"its values, from {low:g} to {high:g}, are not pixels")
    if stack.dtype.kind == "f":
        stack = _denormalised(stack.astype(np.float32), low, high, settings)
    if not -255 * _SLACK <= stack.min() <= stack.max() <= 255 * (1 + _SLACK):
        fix = "check envelope.mean and envelope.std" if settings.mean else "send 0 to 255, or 0.0 to 1.0"
        raise ImageError(f"its values run from {low:g} to {high:g}, beyond black and white; {fix}")
    return np.asarray(np.rint(stack).clip(0, 255), np.uint8)


def _denormalised(stack: NDArray[Any], low: float, high: float, settings: EnvelopeSettings) -> NDArray[Any]:
    if settings.mean and settings.std:
        if len(settings.mean) > 1 and stack.shape[3:] != (3,):
            raise ImageError("it does not have the three channels that envelope.mean has")
        return np.asarray((stack * np.array(settings.std) + np.array(settings.mean)) * 255)
    if low >= -_SLACK and high <= 1 + _SLACK:
        return np.asarray(stack * 255)
    if high > _MOST_DEVIATIONS or (low >= 0 and not (stack % 1).any()):
        return stack
    imagenet = stack.shape[3:] == (3,) and max(-low, high) > 1 + _SLACK
    doubt = f"the tensor runs from {low:.3g} to {high:.3g}, so it was normalised in some way"
    raise Unsettled(doubt, **(_IMAGENET if imagenet else _SYMMETRIC))
