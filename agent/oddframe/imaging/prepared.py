"""What is kept of an image once it has been decoded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

if TYPE_CHECKING:
    from oddframe.imaging.look import Look

SIDE = 32
"""Of the scene and detail views."""


@dataclass(slots=True)
class Prepared:
    scene: NDArray[np.uint8]
    detail: NDArray[np.uint8] | None
    lengths: NDArray[np.float32]
    """Bits per dimension: a row for the scene, one for the detail if any, and a column a compressor or NaN."""
    tile_statistics: NDArray[np.float32]
    width: int
    height: int
    digest: int
    """A signed 64-bit hash of the views."""
    large: NDArray[np.uint8] | None = None
    look: Look | None = None
    """Not stored with the rest."""

    def to_bytes(self) -> bytes:
        arrays = {name: getattr(self, name) for name in ("scene", "detail", "lengths", "large")}
        arrays["traits"] = self.tile_statistics
        arrays["numbers"] = np.array([self.width, self.height, self.digest], np.int64)
        return save({name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Prepared:
        arrays = load(stored)
        width, height, digest = arrays["numbers"].tolist()
        views = arrays["scene"], arrays.get("detail")
        return cls(*views, arrays["lengths"], arrays["traits"], width, height, digest, arrays.get("large"))
