"""Small generated pictures, and the files that hold them."""

import io

import numpy as np
from PIL import Image


def picture(height=48, width=80, seed=0):
    """Shaded and grainy, and unlike itself when turned, mirrored or with its channels swapped."""
    y, x = np.indices((height, width))
    shading = np.stack([200 * x / width, 200 * y / height, 150 * ((x < width / 3) & (y < height / 2))], -1)
    return (shading + np.random.default_rng(seed).integers(0, 40, shading.shape)).astype(np.uint8)


def saved(image, form="PNG", **options):
    out = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(out, form, **options)
    return out.getvalue()
