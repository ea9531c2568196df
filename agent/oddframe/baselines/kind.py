"""Tells a source's kind from its pixels. Order only ever speaks for a camera, and so does doubt."""

from collections.abc import Sequence

import numpy as np

from oddframe.detectors.signals.tones import Floats, grey, landmarks
from oddframe.imaging.look import blurred
from oddframe.imaging.prepared import Prepared
from oddframe.kinds import Kind

_SAMPLE = 300
_FEWEST_DISTINCT = 8
_SLOW_SECONDS = 120.0
"""Frames that come further apart than this are likelier a time lapse than a line of parts."""

# Distances between two frames, as shares of the distance between any two.
_FOLLOWING = 0.75
"""Frames that are this close to the next one follow each other."""
_NEAR_COPY = 0.3
"""Frames that are this close to their second nearest show one scene, in whatever order they come."""

# How well a frame's edges match those of the median frame, as a correlation.
_ALIGNED, _UNALIGNED = 0.8, 0.55
_UNALIGNED_IF_SLOW = 0.42
"""Between day and night, little of a view stays the same."""
_LEAST_VARIETY_LEVELS = 8.0
"""Uploads differ from each other by more. A dark camera's noise does not."""

# No part lies quite where the last one did, so parts differ along all of their edges. A camera's frames differ in
# their light, or where something passes.
_FINE_SHARE, _FINE_SHARE_OF_PARTS = 0.65, 0.55
"""Of the differences between frames, at least this much is in fine detail unless they are in the light."""
_EDGE_LEVELS, _EDGE_RATIO = 0.8, 2.7
"""How much even the stillest edges vary, and how many times as much as flat places the typical edge does.
A camera on a shaking pole reaches 2.3."""


def kind_of(frames: Sequence[Prepared], times: Sequence[float] = ()) -> Kind:
    """`times` are the frames' own, in order, where they are known."""
    distinct = list({frame.digest: frame.scene for frame in frames}.values())
    if len(distinct) < _FEWEST_DISTINCT:
        return "camera"
    places = np.linspace(0, len(distinct) - 2, min(len(distinct) - 1, _SAMPLE)).astype(int)
    scenes, following = (np.array([distinct[at + step] for at in places], np.float32) for step in (0, 1))
    rows = (scenes - scenes.mean(0)).reshape(len(scenes), -1)
    squares = np.square(rows).sum(1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * rows @ rows.T, 0) / rows.shape[1])
    typical = np.median(distances[np.triu_indices(len(rows), 1)])
    to_next = np.median(np.sqrt(np.square(scenes - following).mean((1, 2, 3))))
    if to_next <= _FOLLOWING * typical or np.median(np.sort(distances)[:, 2]) <= _NEAR_COPY * typical:
        return "camera"
    slow, alignment = len(times) > 1 and np.median(np.diff(times)) >= _SLOW_SECONDS, _alignment(scenes)
    if alignment >= _ALIGNED:
        return "parts" if _vary_along_edges(scenes) and not slow else "camera"
    unaligned = alignment < (_UNALIGNED_IF_SLOW if slow else _UNALIGNED)
    unrelated = typical >= _LEAST_VARIETY_LEVELS and (unaligned or _fine_share(scenes) >= _FINE_SHARE)
    return "uploads" if unrelated else "camera"


def _alignment(scenes: Floats) -> float:
    edges = landmarks(scenes).reshape(len(scenes), -1)
    usual = np.median(edges, axis=0)
    return float(np.median(edges @ usual / (np.linalg.norm(edges, axis=1) * np.linalg.norm(usual) + 1e-6)))


def _fine_differences(scenes: Floats) -> tuple[Floats, Floats]:
    """From the median frame: the fine part, and the whole."""
    differences = (scenes - np.median(scenes, axis=0)).astype(np.float32)
    levels = grey(differences)
    return np.subtract(levels, blurred(levels, 2.0)), differences


def _fine_share(scenes: Floats) -> float:
    fine, whole = _fine_differences(scenes)
    shares = np.square(fine).mean((1, 2)) / (np.square(whole).mean((1, 2, 3)) + 1e-6)
    return float(np.sqrt(np.median(shares)))


def _vary_along_edges(scenes: Floats) -> bool:
    unrest = np.median(np.abs(_fine_differences(scenes)[0]), axis=0).ravel()
    by_slope = unrest[np.argsort(np.hypot(*np.gradient(grey(np.median(scenes, axis=0)))), axis=None)]
    flat, _, _, edges = np.array_split(by_slope, 4)
    restless = np.quantile(edges, 0.2) >= _EDGE_LEVELS and np.median(edges) >= _EDGE_RATIO * np.median(flat)
    return bool(restless) and _fine_share(scenes) >= _FINE_SHARE_OF_PARTS
