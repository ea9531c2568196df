"""Finds the source, id, time and metadata that go with an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.field_path import HEADER, KEY, POINTER, TOPIC, Steps, parse_path
from oddframe.inputs.envelope.discovery import is_request
from oddframe.inputs.envelope.fields import Field, plain
from oddframe.inputs.envelope.pointers import Pointer, is_object_event
from oddframe.inputs.envelope.tensors import is_tensor

_CAMERAS = ("cameraid", "camera", "cameraname", "camid", "cam", "sourceid", "deviceid", "sensorid")
_CAPTURE_TIMES = ("capturedat", "capturetime", "eventtime", "timestamp", "timestampms", "timestampns")
_NAMES = {
    "source": (*_CAMERAS, "streamid", "source"),
    "id": ("messageid", "frameid", "imageid", "requestid", "eventid", "id", "uuid"),
    "time": (*_CAPTURE_TIMES, "time", "ts", "stamp", "datetime", "createdat"),
}
# In an inference log the key is the request's id, and a CloudEvent's `source` is the logger's address.
_LOGGED_NAMES = _NAMES | {"source": (*_CAMERAS, "streamid", "inferenceservicename", "modelname", "source")}
_INFERENCE = ("inputs", "instances", "outputs", "predictions")
_SUBTABLES = ("metadata", "meta", "header", "headers", "parameters", "attributes", "properties")

_Scope = tuple[Field, dict[str, str]]
"""An object to look in, with its keys by their plain spelling."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where in its message an image was found."""

    field: Field
    """Of the image, or the whole message if it has none."""
    outside: Field
    """The key, the topic and the headers."""
    member: int = 0
    """Its index in a tensor's batch."""
    pointer: Pointer | None = None


class Labels:
    """A configured path, or else the usual names, nearest the image first and in the headers last."""

    def __init__(self, settings: EnvelopeSettings) -> None:
        self._paths = {role: parse_path(path) for role in _NAMES if (path := getattr(settings, role))}
        self._meta = {path: parse_path(path) for path in settings.meta}

    def find(self, place: Place) -> dict[str, Field]:
        """By role: source, id and time. There is always a source."""
        found = {role: field for role, path in self._paths.items() if _says(field := _at(path, place))}
        scopes = list(_scopes(place))
        logged = _is_inference_log(place.field) or any("inferenceservicename" in keys for _, keys in scopes)
        for role, names in (_LOGGED_NAMES if logged else _NAMES).items():
            if role not in self._paths and (usual := _named(scopes, role, names)):
                found[role] = usual
        if place.pointer and "id" not in self._paths:
            found.setdefault("id", _at((POINTER,), place))
        if "source" not in found:
            found["source"] = _default_source(place, logged)
        return found

    def meta(self, place: Place) -> dict[str, object]:
        values = {name: _at(path, place).value for name, path in self._meta.items()}
        return {name: value for name, value in values.items() if value is not None}


def _at(path: Steps, place: Place) -> Field:
    if path[0] == POINTER:
        return Field(place.pointer and str(place.pointer), path)
    if path[0] in (KEY, TOPIC, HEADER):
        return next(place.outside.select(path))
    root, *inner = reversed(list(place.field.outwards()))
    # Each [*] takes the image's own index in its list or batch. Which input a tensor is does not count.
    own = [step for field in inner if isinstance(step := field.steps[-1], int) and not is_tensor(field.value)]
    indices = iter([*own, place.member])
    return next(root.select(tuple(next(indices, 0) if step is ... else step for step in path)))


def _scopes(place: Place) -> Iterator[_Scope]:
    for field in place.field.outwards():
        if keys := field.keys_by_name():
            if is_object_event(field.value):
                # MinIO's `source` is the client that uploaded the object.
                keys.pop("source", None)
            yield field, keys
            for table in (field.child(keys[name]) for name in _SUBTABLES if name in keys):
                yield table, table.keys_by_name()
    headers = place.outside.child(HEADER)
    if headers.value:
        yield headers, {plain(key.removeprefix("ce_").removeprefix("ce-")): key for key in headers.value}


def _named(scopes: Sequence[_Scope], role: str, names: Sequence[str]) -> Field | None:
    for field in (scope.child(keys[name]) for scope, keys in scopes for name in names if name in keys):
        if isinstance(field.value, dict) and role == "source":
            field = field.child("id" if "id" in field.value else "name")
        if _says(field) and (role == "time" or not isinstance(field.value, dict | list)):
            return field
    return None


def _says(field: Field) -> bool:
    return bool(field.value.strip()) if isinstance(field.value, str | bytes) else field.value is not None


def _is_inference_log(field: Field) -> bool:
    """A request holds its images under one of these names, and a response holds nothing but results."""
    if field.parent:
        return is_request(field)
    scopes = (field.value, field.child("data").value)
    return any(isinstance(scope, dict) and name in scope for scope in scopes for name in _INFERENCE)


def _default_source(place: Place, logged: bool) -> Field:
    if is_object_event(place.field.value):
        return next(place.field.select(("s3", "bucket", "name")))
    key = place.outside.child(KEY)
    return key if _says(key) and not logged else place.outside.child(TOPIC)
