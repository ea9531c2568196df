"""From a batch of messages to frames: unpack each, follow their pointers together, and label the images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import structlog

from oddframe.config.envelope import EnvelopeSettings
from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError, StreamError
from oddframe.imaging.formats import image_format
from oddframe.inputs.envelope import storable
from oddframe.inputs.envelope.clocks import event_time
from oddframe.inputs.envelope.labels import Labels, Place
from oddframe.inputs.envelope.pointers import Pointer
from oddframe.inputs.envelope.unpacking import Unpacker
from oddframe.records import Frame, Message, Payload

log = structlog.get_logger()

_LONGEST_ERROR = 500
_POINTER_BATCH = 32
_NOT_FOLLOWED = "pointers are not followed unless envelope.pointers.allow lists their prefixes"


class Envelope:
    def __init__(self, settings: EnvelopeSettings, images: ImageSettings) -> None:
        self.batch_limit = _POINTER_BATCH if settings.pointers.allow else None
        """The most messages to open at once: a pointer's own size says nothing of what it brings in."""
        self._settings = settings
        self._unconfigured = settings == EnvelopeSettings()
        self._max_bytes = images.max_bytes
        self._unpacker = Unpacker(settings, images.max_bytes)
        self._labels = Labels(settings)
        self._fetcher = None
        if settings.pointers.allow:
            from oddframe.inputs.envelope.fetching import Fetcher

            self._fetcher = Fetcher(settings.pointers)

    def open(self, messages: Sequence[Message]) -> list[Frame]:
        """In order, at least one frame a message. Raises only StreamError, while a registry is down."""
        opened = [self._guarded(message) for message in messages]
        wanted = [
            (pointer, self._settings.pointers.max_bytes // len(frames))
            for frames in opened
            for _, pointer in frames
            if pointer
        ]
        fetched = iter(self._fetcher.fetch(wanted) if self._fetcher else ())
        return [
            _filled(frame, pointer, next(fetched, ImageError(_NOT_FOLLOWED))) if pointer else frame
            for frames in opened
            for frame, pointer in frames
        ]

    def close(self) -> None:
        self._unpacker.close()
        if self._fetcher:
            self._fetcher.close()

    def _guarded(self, message: Message) -> list[tuple[Frame, Pointer | None]]:
        try:
            return list(self._frames(message))
        except StreamError:
            raise
        except Exception as error:
            # A message that stopped the agent would come back at every restart, and block its partition.
            log.exception("cannot open a message", position=message.position)
            return [(self._frame(message, ImageError(f"oddframe failed on this message: {error!r}")), None)]

    def _frames(self, message: Message) -> Iterator[tuple[Frame, Pointer | None]]:
        """A frame that comes with a pointer has yet to get its image."""
        if message.error:
            yield self._frame(message, ImageError(message.error)), None
        elif self._needs_no_unpacking(message):
            yield self._frame(message, message.value or b""), None
        else:
            for index, (place, content) in enumerate(self._unpacker.items(message)):
                image = None if isinstance(content, Pointer) else content
                yield self._frame(message, image, index, place), place.pointer

    def _needs_no_unpacking(self, message: Message) -> bool:
        """What did not come from Kafka, or a bare image of which only the key can say anything."""
        bare, value = message.position.input != "kafka", message.value or b""
        only_keyed = self._unconfigured and not message.headers
        return bare or (only_keyed and len(value) <= self._max_bytes and bool(image_format(value)))

    def _frame(
        self,
        message: Message,
        content: Payload | ImageError | None,
        item: int = 0,
        place: Place | None = None,
    ) -> Frame:
        found = {role: field.value for role, field in self._labels.find(place).items()} if place else {}
        meta = self._labels.meta(place) if place else {}
        source = self._source(found["source"]) if place else storable.source(message.key)
        time, doubted = event_time(found.get("time"), message, self._settings)
        if doubted is not None:
            meta["claimed_time"] = doubted
        return Frame(
            position=message.position,
            item=item,
            source=source or storable.name(message.position.origin) or "-",
            event_time=time,
            arrived_at=message.arrived_at,
            image=None if isinstance(content, ImageError) else content,
            error=storable.text(str(content), _LONGEST_ERROR) if isinstance(content, ImageError) else None,
            message_id=storable.name(found.get("id", message.id)),
            meta={name: storable.json_value(value) for name, value in meta.items()} or None,
        )

    def _source(self, value: object) -> str | None:
        name = storable.source(value)
        if name and (pattern := self._settings.source_pattern):
            found = pattern.search(name)
            return found[min(pattern.groups, 1)] if found else None
        return name


def _filled(frame: Frame, pointer: Pointer, fetched: bytes | ImageError) -> Frame:
    if isinstance(fetched, ImageError):
        return replace(frame, error=storable.text(f"{str(pointer)[:250]}: {fetched}", _LONGEST_ERROR))
    return replace(frame, image=fetched)
