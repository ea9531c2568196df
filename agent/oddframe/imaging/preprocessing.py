"""All that decides what a prepared frame holds. A baseline stores it, so scoring repeats what fitting did."""

from __future__ import annotations

from operator import not_

from pydantic import Field

from oddframe.config.base import Section, matches
from oddframe.config.images import COMPRESSORS, Box, ImageSettings

_SLOW = ("png", "jpegxl")
"""Three quarters of the codecs' time. S needs them on the scene view, and surprise needs them on neither."""


class Preprocessing(Section):
    compressors: tuple[str, ...] = COMPRESSORS
    mask: tuple[Box, ...] = ()
    large: int | None = None
    """The side of the view for pretrained features, where one is wanted."""
    detail: bool = True
    bit_depth: int | None = None
    halve: bool = Field(default=False, exclude_if=not_)
    """Whether a large frame is read at half its size."""
    not_on_detail: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """The compressors that leave the detail view out. Like `halve`, format 1 lacks it, so it is stored only if set."""
    look: bool = Field(default=False, exclude=True)
    """Whether to describe the frame as a look too. Not stored: only some of a camera's frames need it."""
    wavelets: int = Field(default=2, exclude=True)
    """JPEG 2000's levels. Not stored: a baseline's fingerprint tells how many it was fitted with."""

    def with_look(self) -> Preprocessing:
        return self.model_copy(update={"look": True})

    def with_large(self, side: int | None) -> Preprocessing:
        return self.model_copy(update={"large": side})

    def as_thrifty_as(self, other: Preprocessing) -> Preprocessing:
        return self.model_copy(update={"halve": other.halve, "not_on_detail": other.not_on_detail})

    @classmethod
    def of(cls, settings: ImageSettings, source: str | None = None) -> Preprocessing:
        """Every mask whose name or glob matches applies. With no source, that is the one named "*"."""
        mask = tuple(
            box
            for pattern, boxes in settings.masks.items()
            if matches(source or "", pattern)
            for box in boxes
        )
        return cls(
            compressors=settings.compressors,
            mask=mask,
            bit_depth=settings.bit_depth,
            halve=True,
            not_on_detail=_SLOW if "webp" in settings.compressors else (),
        )
