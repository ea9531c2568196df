"""Messages that name an image instead of carrying it, and the check on where they may lead."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from oddframe.errors import ImageError
from oddframe.imaging.inputs import is_image_name
from oddframe.inputs.envelope.storable import without_password

_LONGEST = 8192
_URL = re.compile(r"\s*(https?|s3|file)://", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Pointer:
    uri: str

    @property
    def scheme(self) -> str:
        found = _URL.match(self.uri)
        return found[1].lower() if found else "file"

    def __str__(self) -> str:
        """Fit to store: a URL's password and query often grant access."""
        shown = self.uri.partition("?")[0] if self.scheme in _PORTS else self.uri
        return without_password(shown)


def is_pointer(text: str) -> bool:
    # Base64 has no full stops, so it cannot end like a file's name.
    return len(text) <= _LONGEST and bool(_URL.match(text) or ("/" in text and is_image_name(text.strip())))


def is_object_event(value: object) -> bool:
    """One of the Records of an S3 or MinIO notification."""
    return isinstance(value, dict) and isinstance(value.get("s3"), dict) and "object" in value["s3"]


def event_pointer(record: dict[str, Any]) -> Pointer:
    if "ObjectCreated" not in (event := str(record.get("eventName", "ObjectCreated"))):
        raise ImageError(f"it is an {event[:60]} event; have the bucket announce only new objects")
    match record["s3"]:
        case {"bucket": {"name": str(bucket)}, "object": {"key": str(key)}} if "/" not in bucket:
            return Pointer(f"s3://{bucket}/{unquote_plus(key)}"[:_LONGEST])
    raise ImageError("it is an S3 event without a bucket's name and an object's key")


def bucket_and_key(uri: str) -> tuple[str, str]:
    """An S3 key is taken literally: "?", "#" and "%" are ordinary characters in it."""
    bucket, _, key = uri[len("s3://") :].partition("/")
    return bucket, key


class Allowed:
    """Prefixes match whole names: /data/cam1 admits /data/cam1/a.jpg and not /data/cam10/a.jpg."""

    def __init__(self, prefixes: Sequence[str]) -> None:
        self._prefixes = [Pointer(prefix) for prefix in prefixes]

    def check(self, pointer: Pointer) -> None:
        try:
            place = _place(pointer)
        except ValueError as error:
            raise ImageError(f"it is not a usable address: {error}") from None
        # Folders are resolved each time, since a mounted volume's links can change.
        prefixes = (_place(prefix) for prefix in self._prefixes if prefix.scheme == pointer.scheme)
        if not any(place[: len(prefix)] == prefix for prefix in prefixes):
            raise ImageError("it is not under any prefix in envelope.pointers.allow")


def local_path(pointer: Pointer) -> Path:
    """With links and ".." resolved."""
    path = pointer.uri
    if _URL.match(path):
        url = urlsplit(path)
        if url.netloc not in ("", "localhost"):
            raise ValueError("it names another host")
        path = unquote(url.path)
    if not Path(path).is_absolute():
        raise ValueError("it is a relative path")
    return Path(os.path.realpath(path))


def _place(pointer: Pointer) -> tuple[object, ...]:
    """The host or bucket, then the names on the path."""
    if not pointer.uri.isprintable():
        raise ValueError("it holds control characters")
    if pointer.scheme == "file":
        return local_path(pointer).parts
    host: object
    if pointer.scheme == "s3":
        host, path = bucket_and_key(pointer.uri)
    else:
        url = urlsplit(pointer.uri)
        if "@" in url.netloc or "\\" in url.netloc:
            raise ValueError("it holds a user name; use envelope.pointers.headers")
        host, path = (url.hostname, url.port or _PORTS[pointer.scheme]), url.path[1:]
    # Servers differ in how often they decode and in what ends a name, so no reading may give "..".
    decoded = path
    for _ in range(3):
        decoded = unquote(decoded)
    if ".." in re.split(r"[/\\;?#\0]", decoded) or decoded != unquote(decoded):
        raise ValueError('its path holds ".."')
    return (host, *path.removesuffix("/").split("/")) if path else (host,)
