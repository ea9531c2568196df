"""The images that a command's paths stand for: files, folders, videos and NumPy stacks."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from natsort import natsorted, ns

from oddframe.config.images import VideoSettings
from oddframe.errors import InputError
from oddframe.imaging.stacks import load_stack
from oddframe.imaging.video import video_jpegs
from oddframe.records import Payload
from oddframe.text import printable

_IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|a?png|webp|tiff?|bmp|gif|avif|hei[cf]|hif|p[bgpn]m|jp[2cfx]|j2[kc]|jxl)\Z"
)
_VIDEO_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|3gp|avi|mkv|webm|flv|wmv|asf|dav|mpe?g|m?ts|m2ts|h?26[45]|hevc|mjpe?g)\Z"
)
_STACK_SUFFIXES = (".npy", ".npz")
_FPS = VideoSettings().fps

Found = tuple[str, "Payload | Path"]
"""An image with its id: its path, `path[index]` in a stack, or `path#t=seconds` in a video."""


def is_hidden(name: str) -> bool:
    """macOS leaves a "._name.jpg" beside each photo that it copies, and Synology its thumbnails in "@eaDir"."""
    return name.startswith((".", "@eaDir"))


def is_image_name(name: str) -> bool:
    return bool(_IMAGE_SUFFIX.search(name[-5:].lower())) and not is_hidden(name.rpartition(os.sep)[2])


def is_video_name(name: str) -> bool:
    return bool(_VIDEO_SUFFIX.search(name[-6:].lower()))


def frame_id(video: str, seconds: float) -> str:
    """As a browser takes it, to open the video there."""
    return f"{video}#t={seconds:.3f}"


def find_files(paths: Sequence[Path], tell: Callable[[str], None] = warnings.warn) -> list[Found]:
    """With each video still one file. `tell` hears what a folder holds besides."""
    found: list[Found] = []
    for path in map(Path, paths):
        before = len(found)
        try:
            if path.is_dir():
                found += ((str(file), file) for file in _in_folder(path, tell))
            elif not path.exists():
                raise InputError(f"{path} does not exist")
            elif path.suffix.lower() in _STACK_SUFFIXES:
                found += ((f"{path}[{index}]", image) for index, image in enumerate(load_stack(path)))
            else:
                found.append((str(path), path))
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from error
        if len(found) == before:
            hint = "; in a folder, only files named like .jpg, .png or .mp4 count" if path.is_dir() else ""
            raise InputError(f"{path} holds no images{hint}")
    return found


def with_frames(files: Sequence[Found], fps: float) -> Iterator[Found]:
    """Each video gives way to its frames, as they are asked for."""
    for name, file in files:
        if not (isinstance(file, Path) and is_video_name(name)):
            yield name, file
            continue
        jpeg = None
        try:
            for seconds, jpeg in video_jpegs(file, fps):
                yield frame_id(name, seconds), jpeg
        except (InputError, OSError):
            jpeg = None
        if jpeg is None:
            # The decoder then gives it a row with the reason, like any other bad file.
            yield name, file


def find_images(
    paths: Sequence[Path], fps: float = _FPS, tell: Callable[[str], None] = warnings.warn
) -> Sequence[Found]:
    """All at once. Videos' frames are kept in a temporary folder, since an hour of them is gigabytes."""
    found: list[Found] = []
    spool = None
    for name, image in with_frames(find_files(paths, tell), fps):
        if isinstance(image, bytes):
            if spool is None:
                spool = Path(tempfile.mkdtemp(prefix="oddframe-"))
                atexit.register(shutil.rmtree, spool, ignore_errors=True)
            (file := spool / f"{len(found)}.jpg").write_bytes(image)
            image = file
        found.append((name, image))
    return found


def _in_folder(folder: Path, tell: Callable[[str], None]) -> list[Path]:
    """Its images, or if it has none its videos: a clip beside photos is no part of their set."""
    files = list(_walk(folder, frozenset()))
    wanted = is_image_name if any(is_image_name(file.name) for file in files) else is_video_name
    if others := Counter(file.suffix.lower() or "unnamed" for file in files if not wanted(file.name)):
        counts = ", ".join(f"{count} {suffix}" for suffix, count in others.most_common(10))
        tell(printable(f"Passed over these files in {folder}: {counts}."))
    return [file for file in files if wanted(file.name)]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follows links, since data sets are often put together from them, but not back into a parent."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted((each for each in listing if not is_hidden(each.name)), key=lambda each: each.name)
    for entry in natsorted(entries, key=lambda entry: entry.name, alg=ns.IGNORECASE | ns.PATH):
        if entry.is_dir():
            yield from _walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name
