"""What normal looks like, as one safetensors file: arrays, a JSON manifest and a hash of both."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError

from oddframe.baselines.codecs import matching_preprocessing
from oddframe.baselines.manifest import Manifest, Summary
from oddframe.detectors.reference import Reference
from oddframe.errors import BaselineError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import KINDS

__all__ = ["DEFAULT_BACKBONE", "MIN_IMAGES", "Baseline", "Summary"]

MIN_IMAGES = 60
DEFAULT_BACKBONE = "facebook/dinov2-small"
FORMAT = 2
MAX_BYTES = 2**30

Arrays = Mapping[str, NDArray[Any]]


class Baseline:
    def __init__(self, data: bytes, hash: str, format: int, manifest: Manifest, arrays: Arrays) -> None:
        self._data, self._arrays, self.format = data, arrays, format
        self.hash = hash
        self.manifest = manifest
        self.preprocessing: Preprocessing = manifest.preprocessing
        self.reference: Reference = manifest.reference
        self.summary: Summary = manifest.summary

    @classmethod
    def assemble(cls, manifest: Manifest, parts: Mapping[str, Arrays]) -> Baseline:
        arrays = {
            f"{part}/{name}": np.asarray(array, order="C")
            for part, members in parts.items()
            for name, array in members.items()
        }
        text = manifest.model_dump_json()
        # One key, because safetensors writes several in no fixed order.
        label = {"format": FORMAT, "hash": _hash(text, arrays), "manifest": text}
        return cls.from_bytes(safetensors.numpy.save(arrays, {"oddframe": json.dumps(label)}))

    @classmethod
    def load(cls, path: Path | str) -> Baseline:
        path = Path(path)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise BaselineError(f"{path} is over 1 GiB, so it is not a baseline")
            return cls.from_bytes(path.read_bytes(), str(path))
        except OSError as error:
            raise BaselineError(
                f"cannot read the baseline {path}: {error.strerror}; `oddframe fit` makes one"
            ) from error

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the baseline") -> Baseline:
        try:
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            label = json.loads(header["__metadata__"]["oddframe"])
            if label["format"] > FORMAT:
                raise BaselineError(
                    f"{name} is in format {label['format']}, and this release reads up to {FORMAT}; "
                    "upgrade oddframe"
                )
            arrays = safetensors.numpy.load(data)
            intact = _hash(label["manifest"], arrays) == label["hash"]
        except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            intact = False
        if not intact:
            raise BaselineError(f"{name} is damaged or is not a baseline; copy it again, or fit a new one")
        try:
            manifest = Manifest.model_validate_json(label["manifest"])
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise BaselineError(
                f"{name} has a setting that this release does not know ({place}); upgrade oddframe"
            ) from error
        manifest = manifest.model_copy(update={"preprocessing": matching_preprocessing(manifest, name)})
        return cls(data, label["hash"], label["format"], manifest, arrays)

    @property
    def chosen_backbone(self) -> str | None:
        """The name of its backbone, unless it has that by default."""
        backbone = self.manifest.backbone
        return backbone.name if backbone and backbone.name != KINDS[self.summary.kind].backbone else None

    def part(self, name: str) -> dict[str, NDArray[Any]]:
        prefix = f"{name}/"
        return {
            key.removeprefix(prefix): array for key, array in self._arrays.items() if key.startswith(prefix)
        }

    def to_bytes(self) -> bytes:
        return self._data

    def save(self, path: Path | str) -> None:
        """A reader sees the old file or the new one, never a part."""
        path = Path(path)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            try:
                partial.write_bytes(self._data)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise BaselineError(f"cannot write {path}: {error.strerror}; choose another path") from error


def _hash(manifest: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(manifest.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"\0{name}\0{array.dtype.str}\0{array.shape}\0".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]
