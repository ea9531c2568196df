"""The images that a command's paths stand for: files, folders and NumPy stacks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from natsort import natsorted, ns

from oddframe.errors import InputError
from oddframe.imaging.stacks import load_stack
from oddframe.records import Payload

_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|a?png|webp|tiff?|bmp|gif|avif|p[bgpn]m|jp[2cfx]|j2[kc]|jxl)\Z")
_STACK_SUFFIXES = (".npy", ".npz")


def is_hidden(name: str) -> bool:
    """macOS leaves a "._name.jpg" beside each photo that it copies, and Synology its thumbnails in "@eaDir"."""
    return name.startswith((".", "@eaDir"))


def is_image_name(name: str) -> bool:
    return bool(_IMAGE_SUFFIX.search(name[-5:].lower())) and not is_hidden(name.rpartition(os.sep)[2])


def find_images(paths: Sequence[Path]) -> Sequence[tuple[str, Payload | Path]]:
    """Each image with its id: its path, or for a member of a stack, `path[index]`."""
    found: list[tuple[str, Payload | Path]] = []
    for path in map(Path, paths):
        before = len(found)
        try:
            if path.is_dir():
                found += ((str(file), file) for file in _walk(path, frozenset()))
            elif not path.exists():
                raise InputError(f"{path} does not exist")
            elif path.suffix.lower() in _STACK_SUFFIXES:
                found += ((f"{path}[{index}]", image) for index, image in enumerate(load_stack(path)))
            else:
                found.append((str(path), path))
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from error
        if len(found) == before:
            hint = "; in a folder, only files named like .jpg or .png count" if path.is_dir() else ""
            raise InputError(f"{path} holds no images{hint}")
    return found


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follows links, since data sets are often put together from them, but not back into a parent."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in natsorted(entries, key=lambda entry: entry.name, alg=ns.IGNORECASE | ns.PATH):
        if entry.is_dir():
            if not is_hidden(entry.name):
                yield from _walk(folder / entry.name, above | {real})
        elif is_image_name(entry.name):
            yield folder / entry.name
