"""A place in a parsed message, and the ways to move from one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from oddframe.config.field_path import Steps
from oddframe.errors import ImageError

# Names are looked for among so many keys of an object, so that a huge one is not read for each image.
MOST_KEYS = 256


class Unsettled(ImageError):
    """The message has several readings, and a setting must choose. `oddframe inspect` offers the guess."""

    def __init__(self, doubt: str, **guess: object) -> None:
        super().__init__(f"{doubt}; set {' and '.join(f'envelope.{key}' for key in guess)}")
        self.doubt, self.guess = doubt, guess


@dataclass(slots=True)
class Field:
    value: Any
    steps: Steps = ()
    parent: Field | None = None

    def child(self, step: str | int) -> Field:
        """Its value is None if there is no such key or index."""
        value = None
        if isinstance(self.value, dict):
            value = self.value.get(step)
        elif isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            value = self.value[step]
        return Field(value, (*self.steps, step), self)

    def children(self) -> Iterator[Field]:
        return map(self.child, self.value if isinstance(self.value, dict) else range(len(self.value)))

    def select(self, steps: Steps) -> Iterator[Field]:
        if not steps:
            yield self
        elif steps[0] is not ...:
            yield from self.child(steps[0]).select(steps[1:])
        elif isinstance(self.value, list):
            for child in self.children():
                yield from child.select(steps[1:])

    def outwards(self) -> Iterator[Field]:
        """This field and those that enclose it, the nearest first."""
        field: Field | None = self
        while field:
            yield field
            field = field.parent

    @property
    def name(self) -> str:
        """The last key on the way here, as `plain` spells it."""
        return next((plain(step) for step in reversed(self.steps) if isinstance(step, str)), "")

    def siblings(self) -> dict[str, Any]:
        """The object that holds this field, by plain names."""
        holder = self.parent or Field(None)
        return {name: holder.value[key] for name, key in holder.keys_by_name().items()}

    def keys_by_name(self) -> dict[str, str]:
        keys = self.value if isinstance(self.value, dict) else ()
        return {plain(key): key for key in islice(keys, MOST_KEYS)}


def count(value: object) -> int:
    """A positive whole number however it is written, or else 0."""
    found = re.fullmatch(r"([0-9]{1,9})(\.0)?", str(value)) if isinstance(value, int | float | str) else None
    return int(found[1]) if found else 0


def plain(key: object) -> str:
    """One spelling for camera_id, cameraId and Camera-ID."""
    return _plain(key[:64]) if isinstance(key, str) else ""


@lru_cache(maxsize=4096)
def _plain(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))
