"""Holds a baseline to the compressed lengths that it was calibrated on."""

import functools
from importlib.metadata import version

import numpy as np

from oddframe.baselines.manifest import Manifest
from oddframe.config.images import COMPRESSORS
from oddframe.errors import BaselineError
from oddframe.imaging.compressors import fingerprint
from oddframe.imaging.preprocessing import Preprocessing

_TOLERANCE = 0.03
"""Bits per dimension, on average over the probes. Surprise takes a change of this size for noise."""
_WAVELETS = (2, 1)
"""Some baselines of format 1 have one level: those that 0.1.0 fitted with imagecodecs 2026.11.11."""


def installed() -> str:
    return version("imagecodecs")


@functools.cache
def _probed(wavelets: int) -> dict[str, list[float]]:
    return fingerprint(Preprocessing(wavelets=wavelets))


def matching_preprocessing(manifest: Manifest, name: str) -> Preprocessing:
    """The manifest's preprocessing, set to give its lengths with the codecs that are here."""
    for compressor in manifest.codecs.keys() - COMPRESSORS:
        raise BaselineError(f"{name} uses the compressor {compressor!r}, which is not here; upgrade oddframe")

    def shifts(wavelets: int) -> dict[str, float]:
        now = _probed(wavelets)
        return {each: np.abs(np.subtract(now[each], then)).mean() for each, then in manifest.codecs.items()}

    wavelets = min(_WAVELETS, key=lambda levels: shifts(levels).get("jpeg2000", 0))
    for compressor, shift in shifts(wavelets).items():
        if shift > _TOLERANCE:
            raise BaselineError(
                f"{name} was fitted with imagecodecs {manifest.codecs_from}. With the {installed()} that is here, "
                f"{compressor} lengths differ by {shift:.2f} bits/dim, which would make normal frames look odd; "
                f"fit a new baseline, or install imagecodecs=={manifest.codecs_from}"
            )
    return manifest.preprocessing.model_copy(update={"wavelets": wavelets})
