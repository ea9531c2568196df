"""Rewrites other systems' messages in the forms that the rest of the envelope reads: V2 tensors and S3 events."""

import json
from typing import Any

from oddframe.errors import ImageError
from oddframe.inputs.envelope.discovery import MOST_IMAGES
from oddframe.inputs.envelope.documents import parse_json
from oddframe.inputs.envelope.fields import count

_LONGEST_HEADER = 2**16
_TF_TYPES = {"DT_FLOAT": "FP32", "DT_DOUBLE": "FP64", "DT_HALF": "FP16", "DT_STRING": "BYTES"}
_TF_VALUES = ("tensorContent", "floatVal", "doubleVal", "intVal", "stringVal")


def in_usual_form(document: Any) -> Any:
    """In place, so that the paths in settings are those of the message as it was sent."""
    match document:
        case {"source": "aws.s3", "detail-type": str(event), "detail": dict(detail)}:
            # Amazon EventBridge.
            document |= {"eventName": event.replace(" ", ""), "s3": detail}
        case {"specversion": _, "data": dict(inner)}:
            _seldon(inner)
        case _:
            _seldon(document)
    return document


def _seldon(request: Any) -> None:
    match request:
        case {"data": {"tensor": {"values": list(values)} as tensor}}:
            tensor["data"] = values
        case {"data": {"tftensor": {"dtype": str(kind), "tensorShape": {"dim": list(axes)}} as tensor}}:
            tensor["shape"] = [axis.get("size") for axis in axes if isinstance(axis, dict)]
            tensor["datatype"] = _TF_TYPES.get(kind, kind.removeprefix("DT_"))
            tensor["data"] = next((tensor[name] for name in _TF_VALUES if name in tensor), None)


def request_with_binary(data: bytes) -> Any:
    """A V2 request whose tensors follow its JSON as bytes; None if it is not one."""
    if b'"binary_data_size"' not in (head := data[:_LONGEST_HEADER]):
        return None
    try:
        _, at = json.JSONDecoder().raw_decode(head.decode("latin-1"))
    except (ValueError, RecursionError):
        return None
    request = parse_json(data[:at])
    tensors = request.get("inputs") if isinstance(request, dict) else None
    for tensor in tensors if isinstance(tensors, list) else ():
        match tensor:
            case {"parameters": {"binary_data_size": size}}:
                packed, at = data[at : at + count(size)], at + count(size)
                if at > len(data):
                    raise ImageError("the message ends before the bytes that its binary_data_size announces")
                tensor["data"] = _strings(packed) if tensor.get("datatype") == "BYTES" else packed
    return request


def _strings(packed: bytes) -> list[bytes]:
    """Each comes after its length in four bytes."""
    strings: list[bytes] = []
    end = 0
    while end < len(packed) and len(strings) <= MOST_IMAGES:
        start = end + 4
        end = start + int.from_bytes(packed[end:start], "little")
        strings.append(packed[start:end])
    return strings
