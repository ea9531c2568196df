"""Works out the [envelope] settings for a sample of messages, and tries them on it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from oddframe.config.envelope import EnvelopeSettings, PointerSettings
from oddframe.config.field_path import KEY, TOPIC, spell_path
from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.decode import decode
from oddframe.imaging.formats import image_format
from oddframe.inputs.envelope import Envelope, storable
from oddframe.inputs.envelope.clocks import read_time
from oddframe.inputs.envelope.discovery import pattern
from oddframe.inputs.envelope.fields import Field, Unsettled
from oddframe.inputs.envelope.labels import Labels
from oddframe.inputs.envelope.pointers import Pointer
from oddframe.inputs.envelope.unpacking import Item, Unpacker
from oddframe.records import Frame, Message

_REQUEST_ID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}", re.IGNORECASE)


@dataclass
class Inspection:
    settings: dict[str, object] = field(default_factory=dict)
    """To add under [envelope]."""
    notes: dict[str, str] = field(default_factory=dict)
    """What the user should check, by the setting that it is about."""
    frames: list[tuple[Frame, str | None]] = field(default_factory=list)
    """As those settings read them, each with its format and size if it decodes."""


def inspect(messages: Sequence[Message], given: EnvelopeSettings, images: ImageSettings) -> Inspection:
    found = Inspection()
    items = _unpacked(messages, given, images)
    while question := next(_new_questions(items, found), None):
        found.settings |= question.guess
        found.notes[next(iter(question.guess))] = f"A guess: {question.doubt}."
        items = _unpacked(messages, given.model_copy(update=found.settings), images)
    readable = [item for item in items if not isinstance(item.content, ImageError)]
    _pin_paths(readable, given, found)
    # Only what the given settings allow is fetched, never what is merely proposed.
    with closing(Envelope(given.model_copy(update=found.settings), images)) as envelope:
        found.frames = [_tried(frame, images) for frame in envelope.open(messages)]
    pointers = [item.content for item in readable if isinstance(item.content, Pointer)]
    if not given.pointers.allow and (prefixes := sorted(_prefixes(pointers))):
        found.settings["pointers.allow"] = prefixes
        found.notes["pointers.allow"] = (
            "Not tried. Check these, then inspect again with this file as --config."
        )
    return found


def _unpacked(messages: Sequence[Message], settings: EnvelopeSettings, images: ImageSettings) -> list[Item]:
    with closing(Unpacker(settings, images.max_bytes)) as unpacker:
        return [item for message in messages for item in unpacker.items(message)]


def _new_questions(items: Sequence[Item], found: Inspection) -> Iterator[Unsettled]:
    for _, content in items:
        if isinstance(content, Unsettled) and not content.guess.keys() & found.settings.keys():
            yield content


def _pin_paths(items: Sequence[Item], given: EnvelopeSettings, found: Inspection) -> None:
    """Names each path on which the sample agrees, so that no field added later can take its place."""
    labels = Labels(given)
    places = [labels.find(item.place) | {"image": item.place.field} for item in items]
    for role in ("image", "source", "id", "time"):
        paths = {spell_path(pattern(place[role])) for place in places if role in place}
        if len(paths) > 1 and not getattr(given, role):
            found.notes[role] = f"{role} is left to be found, since it varies: {', '.join(sorted(paths))}"
        elif any(paths) and not getattr(given, role):
            found.settings.setdefault(role, paths.pop())
    sources = [storable.name(place["source"].value) or "" for place in places]
    all_differ = 1 < len(set(sources)) == len(sources)
    if found.settings.get("source") == KEY and all_differ and all(map(_REQUEST_ID.search, sources)):
        found.settings |= {"source": TOPIC} | ({} if given.id or "id" in found.settings else {"id": KEY})
        found.notes["source"] = 'A guess: the keys look like request ids. If they name cameras, use "$key".'
    if not given.time_zone and any(_lacks_zone(place["time"]) for place in places if "time" in place):
        found.notes["time_zone"] = (
            'The times name no zone: add time_zone = "UTC", "Europe/Paris" or the like.'
        )


def _lacks_zone(time: Field) -> bool:
    return isinstance(claimed := read_time(time.value), datetime) and claimed.tzinfo is None


def _prefixes(pointers: Sequence[Pointer]) -> Iterator[str]:
    """For each host, bucket or top folder, a folder that is likely to hold later pointers too."""
    folders: dict[str, list[str]] = {}
    for pointer in pointers:
        if parts := re.match(r"(\w+://[^/]+|(?:file://)?/[^/]+)(/.*)", str(pointer)):
            folders.setdefault(parts[1], []).append(posixpath.dirname(parts[2]))
    for root, paths in folders.items():
        # Deeper names are often a date or a camera, which a small sample does not cover.
        shared = posixpath.commonpath(paths).split("/")[1:]
        prefix = "/".join([root, *shared[: min(len(shared) - 1, 1)], ""])
        try:
            yield from PointerSettings(allow=(prefix,)).allow
        except ValueError:
            continue


def _tried(frame: Frame, images: ImageSettings) -> tuple[Frame, str | None]:
    if frame.image is None:
        return frame, None
    try:
        height, width, _ = decode(frame.image, images, images.bit_depth).shape
    except ImageError as error:
        return replace(frame, image=None, error=str(error)), None
    form = "raw pixels" if isinstance(frame.image, np.ndarray) else image_format(frame.image)
    return frame, f"{form} {width}×{height}"
