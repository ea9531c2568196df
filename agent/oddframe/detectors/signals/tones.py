"""The greys, colours and landmarks of scene views."""

import numpy as np
from numpy.typing import NDArray

from oddframe.imaging.look import blurred

Floats = NDArray[np.float32]

GREYISH = 0.06
"""The saturation that noise, JPEG and a wandering white balance leave in a grey picture."""
_DARK = 12
"""Grey levels added before a logarithm or a ratio, or the noise of shadows would pass for structure."""
_FAINT = 0.05**2
"""The energy of landmarks, in stops squared, under which a place is featureless."""
_THIRDS = np.full(3, 1 / 3, np.float32)
_OPPONENTS = np.array([[1, -0.5], [0, 1], [-1, -0.5]], np.float32)


def grey(scenes: Floats) -> Floats:
    """With equal weights, so that swapped channels change the colour and nothing else."""
    return scenes @ _THIRDS


def chroma(colours: Floats) -> Floats:
    """Warmth and tint, along the last axis."""
    return colours @ _OPPONENTS / (grey(colours)[..., None] + 2 * _DARK)


def restlessness(scenes: Floats, background: Floats, sequential: bool) -> Floats | None:
    """How much each pixel's structure varies over these frames; None where the view is not fixed."""
    usual = landmarks(background)
    departures = np.square(landmarks(scenes) - usual)
    # Medians over time, so that passing traffic does not count against the view.
    typical = np.median(departures, axis=0)
    landmarks_stay = typical.mean() < (np.square(usual).mean() + _FAINT / 4) / 4
    # Scans on white paper have a plain backdrop too, but they do not follow each other.
    plain_backdrop = sequential and np.quantile(typical, 0.4) < _FAINT / 2
    return departures.mean(axis=0) if landmarks_stay or plain_backdrop else None


def landmarks(scenes: Floats) -> Floats:
    light = np.log2(grey(scenes) + _DARK)
    return blurred(light, 0.8) - blurred(light, 3.0)
