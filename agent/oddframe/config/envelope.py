"""The [envelope] table: where a message keeps its image, and what else to take from it."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, HttpUrl, PositiveFloat, PositiveInt, SecretStr, model_validator

from oddframe.config.base import Duration, Section
from oddframe.config.field_path import FieldPath


def _prefix(text: str) -> str:
    url = urlsplit(text)
    remote = url.scheme in ("http", "https", "s3") and url.hostname and url.port != 0
    local = Path(url.path if url.scheme == "file" and not url.netloc else text).is_absolute()
    if not (remote or local) or "@" in url.netloc or url.query or "*" in text:
        raise ValueError(
            "a prefix is an absolute folder, https://host/folder/ or s3://bucket/folder/, "
            "with no password, query or wildcard"
        )
    return text


class PointerSettings(Section):
    allow: tuple[Annotated[str, AfterValidator(_prefix)], ...] = ()
    """Pointers are followed only below these prefixes, so by default never."""
    max_bytes: PositiveInt = 32 * 2**20
    """Shared equally among the pointers of one message."""
    timeout: Annotated[Duration, Field(gt=0)] = 10.0
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Sent with each HTTP request."""
    s3_endpoint: HttpUrl | None = None


class EnvelopeSettings(Section):
    """What is left unset is looked for in each message."""

    image: FieldPath | None = None
    source: FieldPath | None = None
    source_pattern: re.Pattern[str] | None = None
    """Keeps of the source only what this finds, or its first group."""
    id: FieldPath | None = None
    time: FieldPath | None = None
    meta: tuple[FieldPath, ...] = ()

    time_zone: ZoneInfo | None = None
    """Of times that name none."""
    max_ahead: Duration = 60.0
    max_age: Duration = 86_400.0

    shape: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=3)] | None = None
    """Height, width and channels of raw pixels that come without them."""
    channel_order: Literal["rgb", "bgr"] | None = None
    mean: Annotated[tuple[float, ...], Field(min_length=1, max_length=3)] | None = None
    std: Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=3)] | None = None
    """A float tensor is taken to hold (pixel / 255 − mean) / std."""

    schema_registry: HttpUrl | None = None
    plugin: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None
    """`module:function`, which turns a Message into image bytes, pixels or a dict."""
    pointers: PointerSettings = PointerSettings()

    @model_validator(mode="after")
    def _whole_normalisation(self) -> Self:
        if (len(self.mean or ()), len(self.std or ())) not in ((0, 0), (1, 1), (3, 3)):
            raise ValueError("mean and std go together, with one value each or three each")
        return self
