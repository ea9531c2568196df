"""Refuses a baseline whose compressors no longer give the lengths that it was calibrated on."""

import functools
from importlib.metadata import version

import numpy as np

from oddframe.errors import BaselineError
from oddframe.imaging.compressors import CODECS, fingerprint
from oddframe.scoring.manifest import Manifest

_TOLERANCE = 0.03
"""Bits per dimension, on average over the probes. Surprise takes a change of this size for noise."""


def installed() -> str:
    return version("imagecodecs")


@functools.cache
def _probed(compressor: str) -> list[float]:
    return fingerprint([compressor])[compressor]


def check_codecs(manifest: Manifest, name: str) -> None:
    for compressor, then in manifest.codecs.items():
        if compressor not in CODECS:
            raise BaselineError(
                f"{name} uses the compressor {compressor!r}, which is not here; upgrade oddframe"
            )
        shift = np.abs(np.subtract(_probed(compressor), then)).mean()
        if shift > _TOLERANCE:
            raise BaselineError(
                f"{name} was fitted with imagecodecs {manifest.codecs_from}. With the {installed()} that is here, "
                f"{compressor} lengths differ by {shift:.2f} bits/dim, which would make normal frames look odd; "
                f"fit a new baseline, or install imagecodecs=={manifest.codecs_from}"
            )
