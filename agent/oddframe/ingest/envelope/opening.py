"""From messages to frames."""

from __future__ import annotations

import contextlib
import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.field_path import HEADER, KEY, TOPIC, parse_path, spell_path
from oddframe.config.images import ImageSettings
from oddframe.errors import ConfigError, ImageError
from oddframe.imaging.formats import image_format
from oddframe.ingest.envelope import storable
from oddframe.ingest.envelope.clocks import event_time
from oddframe.ingest.envelope.contents import contents, members
from oddframe.ingest.envelope.discovery import MOST_IMAGES, locate
from oddframe.ingest.envelope.documents import is_json, parse_json
from oddframe.ingest.envelope.fields import Field
from oddframe.ingest.envelope.labels import Labels, Place
from oddframe.ingest.envelope.pointers import Pointer, without_password
from oddframe.records import Frame, Message, Payload

_LONGEST_ERROR = 500
_POINTER_BATCH = 32
_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]{5}")


class Item(NamedTuple):
    """One image of a message, or why there is none."""

    place: Place
    content: Payload | Pointer | ImageError


class Envelope:
    def __init__(self, settings: EnvelopeSettings, images: ImageSettings) -> None:
        self.labels = Labels(settings)
        self.batch_limit = _POINTER_BATCH if settings.pointers.allow else None
        """The most messages to open at once: a pointer's own size says nothing of what it brings in."""
        self._settings = settings
        self._unconfigured = settings == EnvelopeSettings()
        self._max_bytes = images.max_bytes
        self._image_path = parse_path(settings.image) if settings.image else None
        self._plugin = _load_plugin(settings.plugin) if settings.plugin else None
        self._registry = self._fetcher = None
        # Imported only where they are used, to keep the agent's start short.
        if settings.schema_registry:
            from oddframe.ingest.envelope.avro import Registry

            self._registry = Registry(str(settings.schema_registry))
        if settings.pointers.allow:
            from oddframe.ingest.envelope.fetching import Fetcher

            self._fetcher = Fetcher(settings.pointers)

    def open(self, messages: Sequence[Message]) -> list[Frame]:
        """In order, at least one frame a message. Raises only StreamError, while a registry is down."""
        batch = [[] if self._is_bare(message) else self.items(message) for message in messages]
        fetched = self._follow(batch)
        frames = []
        for message, items in zip(messages, batch, strict=True):
            if not items:
                image = message.value or b""
                frames.append(self._frame(message, 0, ImageError(message.error) if message.error else image))
            for index, (place, content) in enumerate(items):
                image_or_error = next(fetched) if isinstance(content, Pointer) else content
                frames.append(self._frame(message, index, image_or_error, place))
        return frames

    def close(self) -> None:
        for client in filter(None, (self._registry, self._fetcher)):
            client.close()

    def items(self, message: Message) -> list[Item]:
        """The images of one message, with pointers not yet followed."""
        outside = Field(
            {KEY: self._key(message.key), TOPIC: message.position.origin, HEADER: dict(message.headers)}
        )
        root = Field(None)
        try:
            root = Field(self._document(message))
            fields = locate(root, self._image_path) if isinstance(root.value, dict | list) else [root]
            found = (
                item for field in fields for each in members(field) for item in self._read(each, outside)
            )
            items = list(islice(found, MOST_IMAGES + 1))
            if not 0 < len(items) <= MOST_IMAGES:
                raise ImageError(f"the message holds {f'more than {MOST_IMAGES}' if items else 'no'} images")
        except ImageError as error:
            return [Item(Place(root, outside), error)]
        return items

    def _is_bare(self, message: Message) -> bool:
        """Whether there is nothing to open: a file, or an image with only its key to go by."""
        if message.position.partition < 0 or message.error:
            return True
        return self._unconfigured and not message.headers and image_format(message.value or b"") is not None

    def _document(self, message: Message) -> object:
        value = message.value
        if not value:
            raise ImageError(
                "the message has no value (a tombstone)" if value is None else "the message is empty"
            )
        if len(value) > self._max_bytes:
            raise ImageError(
                f"the message has {len(value):,} bytes, over images.max_bytes ({self._max_bytes:,})"
            )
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
        if _framed(value) and value[1] == 0 and value[4:8] != b"ftyp":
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
                yield Item(
                    Place(field, outside, member, content if isinstance(content, Pointer) else None), content
                )
        except ImageError as error:
            subject = f"the field {spell_path(field.steps)}" if field.steps else "the message"
            yield Item(Place(field, outside), ImageError(f"{subject} holds no image: {error}"))

    def _follow(self, batch: list[list[Item]]) -> Iterator[bytes | ImageError]:
        wanted: list[tuple[Pointer, int]] = []
        for items in batch:
            pointers = [content for _, content in items if isinstance(content, Pointer)]
            wanted += ((pointer, self._settings.pointers.max_bytes // len(pointers)) for pointer in pointers)
        refused = ImageError("pointers are not followed unless envelope.pointers.allow lists their prefixes")
        results = self._fetcher.fetch(wanted) if self._fetcher else [refused] * len(wanted)
        for (pointer, _), result in zip(wanted, results, strict=True):
            yield ImageError(f"{str(pointer)[:250]}: {result}") if isinstance(result, ImageError) else result

    def _frame(
        self, message: Message, index: int, content: Payload | ImageError, place: Place | None = None
    ) -> Frame:
        found = {role: field.value for role, field in self.labels.find(place).items()} if place else {}
        meta = self.labels.meta(place) if place else {}
        source = self._source(found["source"]) if place else storable.name(message.key)
        claim = found.get("time")
        claim = storable.name(claim) if isinstance(claim, bytes) else claim
        time, doubted = event_time(claim, message, self._settings)
        if doubted is not None:
            meta["claimed_time"] = doubted
        failed = isinstance(content, ImageError)
        return Frame(
            position=message.position,
            item=index,
            source=source or storable.name(message.position.origin) or "-",
            event_time=time,
            arrived_at=message.arrived_at,
            image=None if isinstance(content, ImageError) else content,
            error=storable.text(str(content), _LONGEST_ERROR) if failed else None,
            message_id=storable.name(found.get("id")),
            meta={name: storable.json_value(value) for name, value in meta.items()} or None,
        )

    def _source(self, value: object) -> str | None:
        # A camera is often named by its RTSP address.
        name = storable.name(without_password(value) if isinstance(value, str) else value)
        if name and (pattern := self._settings.source_pattern):
            found = pattern.search(name)
            return found[min(pattern.groups, 1)] if found else None
        return name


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
