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
from oddframe.inputs.envelope.discovery import MOST_IMAGES, locate
from oddframe.inputs.envelope.documents import is_json, parse_json
from oddframe.inputs.envelope.fields import Field, Unsettled
from oddframe.inputs.envelope.labels import Place
from oddframe.inputs.envelope.pointers import Pointer
from oddframe.records import Message, Payload

_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]{5}")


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
        key, topic, headers = self._key(message.key), message.position.origin, dict(message.headers)
        outside = Field({KEY: key, TOPIC: topic, HEADER: headers})
        root = Field(None)
        try:
            root = Field(self._document(message))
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

    def _document(self, message: Message) -> object:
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
        if _framed(value) and self._registry:
            return self._registry.read(value)
        if is_json(value):
            return parse_json(value)
        if _framed(value) and value[1] == 0 and any(value[2:5]) and value[4:8] != b"ftyp":
            raise ImageError("not an image; if it is Avro, as it seems, set envelope.schema_registry")
        return value.decode("utf-8-sig", "replace") if _TEXT.match(value) else value

    def _key(self, key: bytes | None) -> object:
        if key and self._registry and _framed(key):
            with contextlib.suppress(ImageError):
                decoded = self._registry.read(key)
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
