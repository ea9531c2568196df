"""From an image to all that scoring needs of it."""

from __future__ import annotations

from hashlib import sha256
from pathlib import Path

import numpy as np

from oddframe.config.images import ImageSettings
from oddframe.imaging.compressors import lengths
from oddframe.imaging.decode import decode
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.recipe import Recipe
from oddframe.imaging.traits import measure
from oddframe.imaging.views import detail_view, masked, resized
from oddframe.records import Payload


def prepare(image: Payload | Path, recipe: Recipe, settings: ImageSettings) -> Prepared:
    """Raises ImageError for an image that cannot be read."""
    pixels = masked(decode(image, settings, recipe.bit_depth), recipe.mask)
    scene = resized(pixels)
    detail = detail_view(pixels, recipe.mask) if recipe.detail else None
    views = [scene] if detail is None else [scene, detail]
    digest = sha256(b"".join(view.tobytes() for view in views)).digest()
    return Prepared(
        scene=scene,
        detail=detail,
        lengths=np.array([lengths(view, recipe.compressors) for view in views]),
        traits=measure(pixels, scene, recipe.mask),
        width=pixels.shape[1],
        height=pixels.shape[0],
        digest=int.from_bytes(digest[:8], signed=True),
        large=resized(pixels, recipe.large, recipe.large) if recipe.large else None,
    )
