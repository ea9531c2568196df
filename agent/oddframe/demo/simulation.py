"""Drawn pictures of each kind of source, as numbered files."""

import random
import time
from collections.abc import Callable
from pathlib import Path

from oddframe.demo import faults, parts, uploads
from oddframe.demo.cameras import Camera
from oddframe.errors import InputError

_CAMERA_FPS = 10

Draw = Callable[[int, str | None], bytes]
"""From a picture's number and its fault, if it has one, to a JPEG."""


def simulate(kind: str, folder: Path, count: int, fault: str | None, share: float) -> None:
    """Carries on from the folder's last number, so that a camera's scene goes on and no picture repeats."""
    draw, known = _source(kind, folder.name)
    if fault is not None and fault not in known:
        raise InputError(f"the faults of {kind} are {', '.join(known)}, and not {fault!r}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        numbers = (path.stem.partition("-")[0] for path in folder.glob("*.jpg"))
        first = max((int(number) for number in numbers if number.isdecimal()), default=0) + 1
        began = time.monotonic()
        for index in range(first, first + count):
            if kind == "camera":
                time.sleep(max(0.0, began + (index - first) / _CAMERA_FPS - time.monotonic()))
            own = fault if random.Random(index).random() < share else None
            (folder / f"{index:06}-{own or 'normal'}.jpg").write_bytes(draw(index, own))
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


def _source(kind: str, name: str) -> tuple[Draw, tuple[str, ...]]:
    if kind == "camera":
        return Camera(name).frame, (*faults.FAULTS, faults.FROZEN)
    if kind == "uploads":
        return uploads.upload, uploads.DRIFTS
    return parts.part, parts.DEFECTS
