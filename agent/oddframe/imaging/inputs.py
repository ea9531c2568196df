"""The images that a command's paths stand for: files, folders, NumPy stacks and videos."""

from __future__ import annotations

import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted, ns
from numpy.typing import NDArray

from oddframe.errors import InputError
from oddframe.imaging.stacks import as_stack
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
                found += ((f"{path}[{index}]", image) for index, image in enumerate(_stack(path)))
            else:
                found.append((str(path), path))
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from error
        if len(found) == before:
            hint = "; in a folder, only files named like .jpg or .png count" if path.is_dir() else ""
            raise InputError(f"{path} holds no images{hint}")
    return found


def video_frames(path: Path) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    """Each frame in RGB, with its time in seconds from the first."""
    try:
        import av
    except ImportError as error:
        raise InputError(f"reading the video {path} needs PyAV: install oddframe[video]") from error
    try:
        # Given a name, FFmpeg would take "cam:1.mp4" for a protocol.
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream")
            stream = container.streams.video[0]
            step = 1 / float(stream.guessed_rate or 25)
            start, time = None, -step
            for frame in container.decode(stream):
                if frame.pts is None:
                    time += step
                else:
                    start = frame.time if start is None else start
                    time = max(frame.time - start, time)
                pixels = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
                yield time, np.rot90(pixels, round(frame.rotation / 90))
    except (OSError, av.FFmpegError) as error:
        raise InputError(f"cannot read {path} as a video: {error.strerror}") from error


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


def _stack(path: Path) -> NDArray[Any]:
    """As (images, height, width) or (images, height, width, channels)."""
    array = _array(path)
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise InputError(f"{path} holds {array.dtype} values; save pixels from 0 to 255 as uint8")
    stack = as_stack(array)
    if stack is None:
        raise InputError(
            f"the shape of {path}, {array.shape}, does not say where its images begin; "
            "save them as (N, H, W) for grey or (N, H, W, 3) for colour"
        )
    if stack.ndim == 3 and len(stack) == 3:
        warnings.warn(
            f"{path} is read as three grey images; if it is one in colour, save it as (1, 3, H, W)",
            stacklevel=3,
        )
    return stack


def _array(path: Path) -> NDArray[Any]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.asarray(loaded)
        with loaded:
            names = ["images"] if "images" in loaded else loaded.files
            arrays = {name: np.asarray(loaded[name]) for name in names}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
        raise InputError(f"cannot read {path} as an array of pixels: {cause}") from error
    # Labels and the like often lie beside the images.
    stacks = [array for array in arrays.values() if array.ndim > 2] or list(arrays.values())
    if len(stacks) != 1:
        raise InputError(f"{path} holds the arrays {list(arrays)}; name the one to read 'images'")
    return stacks[0]
