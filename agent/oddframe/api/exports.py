"""Hands over frames: their originals in a folder, with a sheet of their scores and metadata."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import imagecodecs
import numpy as np

from oddframe.baselines.file import Baseline
from oddframe.config.images import Box
from oddframe.config.settings import Settings
from oddframe.errors import ImageError, InputError
from oddframe.imaging.decode import decode
from oddframe.imaging.formats import image_format
from oddframe.imaging.prepare import prepare
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.views import masked
from oddframe.inputs.originals import Found, find
from oddframe.records import Payload
from oddframe.reports import sheet
from oddframe.store import baselines, frame_detail, pictures, sources
from oddframe.store.database import Database
from oddframe.store.frame_detail import StoredFrame

Form = Literal["original", "masked", "thumbnail", "none"]
_SUFFIXES = {"JPEG": "jpg", "JPEG 2000": "jp2", "JPEG XL": "jxl"}


class Exported(NamedTuple):
    forms: Counter[Form]
    problems: Counter[str]


def export(
    db: Database,
    wanted: Mapping[int, Mapping[str, object]],
    folder: Path,
    settings: Settings,
    kafka: str | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Exported:
    """`wanted` has further columns for each frame. The sheet is written last, so a failed export can be run again."""
    if (path := folder / sheet.NAME).exists():
        raise InputError(f"{path} exists and may hold labels; export to another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with db.read() as connection:
        stored = frame_detail.several(connection, wanted)
    frames = [stored[number] for number in wanted if number in stored]
    exporter, columns, result = _Exporter(db, settings), {}, Exported(Counter(), Counter())
    for found in find(frames, settings, kafka):
        form, content, problem = exporter.picture(found)
        number, name = found.frame.seen.frame_id, None
        if content is not None:
            # No text from a message or a path is part of a name.
            kind = image_format(content) or "bin"
            name = f"{number}{'' if form == 'original' else f'-{form}'}.{_SUFFIXES.get(kind, kind.lower())}"
            _save(folder / name, content)
        columns[number] = {"picture": name, "image": form, "note": problem, **wanted[number]}
        result.forms[form] += 1
        result.problems.update([problem] if problem else [])
        advance()
    with db.read() as connection:
        _save(path, sheet.write(connection, frames, columns))
    return result


def _save(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists and is something else; export to another folder")
    path.write_bytes(content)


class _Exporter:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._images, self._preprocessing = db, settings.images, cache(self._load)
        with db.read() as connection:
            self._serving = {source.id: source.baselines for source in sources.every(connection)}

    def picture(self, found: Found) -> tuple[Form, bytes | None, str | None]:
        """The best that can be given of the frame, and why that is not its original."""
        frame, problem, mask = found.frame, found.problem, self._mask(found.frame)
        if found.image is not None and self._is_the_frame(found, found.image):
            try:
                if mask:
                    return "masked", self._masked(found.image, mask), None
                return (
                    "original",
                    _png(found.image) if isinstance(found.image, np.ndarray) else found.image,
                    None,
                )
            except ImageError:
                problem = "withheld: it cannot be decoded, so its mask cannot be applied"
        with self._db.read() as connection:
            kept = pictures.image(connection, frame.seen.frame_id)
        if kept is None:
            return "none", None, problem
        # The mask may have grown since.
        return "thumbnail", self._masked(kept, mask) if mask else kept, problem

    def _is_the_frame(self, found: Found, image: Payload) -> bool:
        """By its pixels: a message's stamp says nothing of what it points to, and a file's changes with a copy."""
        score = found.frame.seen.score
        if score is None or (found.same_stamp and found.frame.position.input == "file"):
            return found.same_stamp
        with suppress(ImageError):
            return prepare(image, self._preprocessing(score.baseline), self._images).digest == score.digest
        return False

    def _mask(self, frame: StoredFrame) -> list[Box]:
        """The baselines' too, so that leaving out --config does not uncover anything."""
        score = frame.seen.score
        hashes = [*self._serving[frame.source_id], *([score.baseline] if score else [])]
        every = [Preprocessing.of(self._images, frame.source), *map(self._preprocessing, hashes)]
        return list(dict.fromkeys(box for each in every for box in each.mask))

    def _masked(self, image: Payload, mask: Sequence[Box]) -> bytes:
        return _png(masked(decode(image, self._images, self._images.bit_depth), mask))

    def _load(self, digest: str) -> Preprocessing:
        with self._db.read() as connection:
            content = baselines.content(connection, digest)
        own = Baseline.from_bytes(content, f"the stored baseline {digest[:12]}").preprocessing
        return own.model_copy(update={"compressors": ()})


def _png(pixels: Payload) -> bytes:
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
