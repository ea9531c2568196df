"""How soon alibi-detect's online MMD notices each drift, given the features that the agent uses."""

import numpy as np

from benchmarks import cameras_alibi, peers
from benchmarks.drift import peer_mmd
from benchmarks.drift.features import embedded
from benchmarks.drift.streams import resampled

_CLEAN = 10_000


def delays(learnt, clean, streams, onset, draw):
    """By stream, a column for each window and threshold.

    A threshold is the lowest that is silent on one clean stream, with or without bursts. It is chosen in hindsight,
    on a tenth as many uploads as the agent must be silent on, and both favour it.
    """
    sets = [learnt, clean, *streams.values()]
    distinct = list(dict.fromkeys(image for each in sets for image in each))
    features = dict(zip(distinct, embedded(distinct), strict=True))
    reference, normal, *drifted = (np.array([features[image] for image in each]) for each in sets)
    quiet = {
        name: normal[resampled(normal - normal.mean(0), _CLEAN, draw, bursts=bursts)]
        for name, bursts in (("no bursts", False), ("bursts", True))
    }
    arrays = [reference, *quiet.values(), *drifted]
    found = peers.ask("alibi-detect", cameras_alibi.VERSION, peer_mmd.__file__, arrays, OMP_NUM_THREADS="1")
    columns = {name: {} for name in streams}
    for window, traces in zip(peer_mmd.WINDOWS, found, strict=True):
        for kind, limit in zip(quiet, map(max, traces), strict=False):
            for name, trace in zip(streams, traces[len(quiet) :], strict=True):
                passed = (count for count, value in enumerate(trace[onset:], 1) if value > limit)
                columns[name][f"MMD of {window}, {kind}"] = next(passed, "none")
    return columns
