"""A script for alibi-detect's environment: its online MMD's statistic at each upload, by window and stream."""

import json
import sys

import numpy as np
import torch

WINDOWS = (20, 100)


def _main(path):
    # Recent torch has dropped TorchScript, with which alibi-detect decorates one small function.
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda function: function
    from alibi_detect.cd import MMDDriftOnline

    torch.manual_seed(0)
    np.random.seed(0)
    reference, *streams = np.load(path).values()
    results = []
    for window in WINDOWS:
        # Its own thresholds go unused: one for 100,000 uploads would take millions of bootstraps.
        detector = MMDDriftOnline(reference, 50, window, backend="pytorch", n_bootstraps=600, verbose=False)
        results.append([])
        for stream in streams:
            detector.reset_state()
            results[-1].append([float(detector.score(features)) for features in stream])
    print(json.dumps(results))


if __name__ == "__main__":
    _main(*sys.argv[1:])
