"""From one message's bytes to the images, or the pointers to images, that it holds."""

from __future__ import annotations

import contextlib
import pkgutil
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.field_path import HEADER, KEY, TOPIC, parse_path, spell_path
from oddframe.errors import ConfigError, ImageError
from oddframe.imaging.formats import image_format
from oddframe.inputs.envelope.contents import contents, members
from oddframe.inputs.envelope.dialects import in_usual_form, request_with_binary
from oddframe.inputs.envelope.discovery import MOST_IMAGES, locate
from oddframe.inputs.envelope.documents import is_json, parse_json
from oddframe.inputs.envelope.fields import Field, Unsettled
from oddframe.inputs.envelope.labels import Place
from oddframe.inputs.envelope.pointers import Pointer
from oddframe.records import Message, Payload

_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]{5}")
_BOUNDARY = re.compile(rb"(?:\r\n)?(--[ -~]{1,70})\r\n")


class Item(NamedTuple):
    """One image of a message, or why there is none."""

    place: Place
    content: Payload | Pointer | ImageError


class Unpacker:
    def __init__(self, settings: EnvelopeSettings, max_bytes: int) -> None:
        self._settings, self._max_bytes = settings, max_bytes
        self._image_path = parse_path(settings.image) if settings.image else None
        self._plugin = _load_plugin(settings.plugin) if settings.plugin else None
        self._registry = None
        if settings.schema_registry:
            # Only where it is used, to keep the agent's start short.
            from oddframe.inputs.envelope.avro import Registry

            self._registry = Registry(str(settings.schema_registry))

    def items(self, message: Message) -> list[Item]:
        """At least one."""
        headers = dict(message.headers)
        key = self._key(message.key, headers.get("__key_schema_id"))
        outside = Field({KEY: key, TOPIC: message.position.origin, HEADER: headers})
        root = Field(None)
        try:
            root = Field(self._document(message, headers.get("__value_schema_id")))
            fields = locate(root, self._image_path) if isinstance(root.value, dict | list) else [root]
            batch = (member for field in fields for member in members(field))
            found = (item for member in batch for item in self._read(member, outside))
            items = list(islice(found, MOST_IMAGES + 1))
            if not 0 < len(items) <= MOST_IMAGES:
                raise ImageError(f"the message holds {f'more than {MOST_IMAGES}' if items else 'no'} images")
        except ImageError as error:
            return [Item(Place(root, outside), error)]
        return items

    def close(self) -> None:
        if self._registry:
            self._registry.close()

    def _document(self, message: Message, schema_id: bytes | None) -> object:
        value = message.value
        if not value:
            raise ImageError(f"the message is {'a tombstone, with no value' if value is None else 'empty'}")
        if len(value) > self._max_bytes:
            raise ImageError(f"{len(value):,} bytes are more than images.max_bytes")
        if self._plugin:
            try:
                return self._plugin(message)
            except Exception as error:
                raise ImageError(f"envelope.plugin raised {type(error).__name__}: {error}") from None
        if image_format(value) or _fills(value, self._settings.shape):
            return value
        if (schema_id or _framed(value)) and self._registry:
            return self._registry.read(value, schema_id)
        if is_json(value):
            return request_with_binary(value) or in_usual_form(parse_json(value))
        if parts := _image_parts(value):
            return parts
        if schema_id or (_framed(value) and value[1] == 0 and any(value[2:5]) and value[4:8] != b"ftyp"):
            raise ImageError("not an image; if it is Avro, as it seems, set envelope.schema_registry")
        if _TEXT.match(value):
            with contextlib.suppress(UnicodeDecodeError):
                return value.decode("utf-8-sig")
        return value

    def _key(self, key: bytes | None, schema_id: bytes | None) -> object:
        if key and self._registry and (schema_id or _framed(key)):
            with contextlib.suppress(ImageError):
                decoded = self._registry.read(key, schema_id)
                return "/".join(map(str, decoded.values())) if isinstance(decoded, dict) else decoded
        return key

    def _read(self, field: Field, outside: Field) -> Iterator[Item]:
        try:
            for member, content in enumerate(contents(field, self._settings)):
                pointer = content if isinstance(content, Pointer) else None
                yield Item(Place(field, outside, member, pointer), content)
        except Unsettled as question:
            yield Item(Place(field, outside), question)
        except ImageError as error:
            subject = f"cannot use the field {spell_path(field.steps)}" if field.steps else "not an image"
            yield Item(Place(field, outside), ImageError(f"{subject}: {error}"))


def _framed(value: bytes) -> bool:
    return len(value) > 5 and value[0] == 0


def _image_parts(value: bytes) -> list[bytes]:
    """Of a multipart body, or of one part cut from an MJPEG stream."""
    if not (boundary := _BOUNDARY.match(value)):
        return []
    parts = value.split(boundary[1], MOST_IMAGES + 2)
    bodies = (part.partition(b"\r\n\r\n")[2].removesuffix(b"\r\n") for part in parts)
    return [body for body in bodies if image_format(body)]


def _fills(value: bytes, shape: tuple[int, ...] | None) -> bool:
    """Whether it is as long as raw pixels of the configured shape, which may begin like anything."""
    return shape is not None and len(value) / (shape[0] * shape[1]) in (shape[2:] or (1, 3, 4))


def _load_plugin(name: str) -> Callable[[Message], object]:
    try:
        plugin: Callable[[Message], object] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot load envelope.plugin {name}: {error}; is it on PYTHONPATH?") from error
    if not callable(plugin):
        raise ConfigError(f"envelope.plugin {name} is not a function")
    return plugin
