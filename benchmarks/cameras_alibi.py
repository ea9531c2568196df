"""alibi-detect's online MMD on the same streams.

Its licence bars depending on it, so it gets a virtual environment of its own, in which this file runs as a
script. That environment borrows torch from ours.
"""

import json
import sys
import time

import numpy as np

VERSION = "0.13.0"
RUN_LENGTHS = (150, 2000)
"""The expected numbers of frames between false alarms that it is set to."""
_WINDOW, _REFERENCE = 20, 400


def alarms(normal, streams):
    """For each of `RUN_LENGTHS` and each stream of 32×32 pictures, the frames that raise an alarm."""
    # Its bootstrap otherwise fragments glibc's heap by a kernel matrix for each sample: gigabytes.
    found = _ask("alarms", normal, streams, MALLOC_MMAP_THRESHOLD_="65536")
    return dict(zip(RUN_LENGTHS, found, strict=True))


def rate(normal, pictures):
    """Pictures a CPU-second, encoded and tested one at a time on one thread, without its set-up."""
    return _ask("rate", normal, [pictures], OMP_NUM_THREADS="1")


def _ask(question, normal, streams, **environment):
    from benchmarks import peers  # Not at the top, since the other environment does not have it.

    return peers.ask("alibi-detect", VERSION, __file__, [normal, *streams], question, **environment)


def _main(question, path):
    import torch

    # Recent torch has dropped TorchScript, with which alibi-detect decorates one small function.
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda function: function
    from alibi_detect.cd import MMDDriftOnline

    torch.manual_seed(0)
    np.random.seed(0)
    # An untrained convolutional encoder to 32 numbers, the reduction that its authors suggest for images.
    layers = [
        layer
        for before, after in ((3, 64), (64, 128), (128, 512))
        for layer in (torch.nn.Conv2d(before, after, 4, stride=2), torch.nn.ReLU())
    ]
    encoder = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(2048, 32))

    @torch.no_grad()
    def encode(pictures):
        pixels = torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255
        return torch.cat([encoder(batch) for batch in pixels.split(128)]).numpy()

    normal, *streams = np.load(path).values()
    reference = encode(normal[np.linspace(0, len(normal) - 1, min(len(normal), _REFERENCE)).astype(int)])
    if question == "rate":
        detector = MMDDriftOnline(reference, 150, _WINDOW, backend="pytorch", n_bootstraps=750, verbose=False)
        began = time.process_time()
        for picture in streams[0]:
            detector.predict(encode(picture[None])[0])
        print(len(streams[0]) / (time.process_time() - began))
        return
    streams = list(map(encode, streams))
    results = []
    for length in RUN_LENGTHS:
        detector = MMDDriftOnline(
            reference, length, _WINDOW, backend="pytorch", n_bootstraps=max(2500, 3 * length), verbose=False
        )
        results.append([list(_alarms(detector, stream)) for stream in streams])
    print(json.dumps(results))


def _alarms(detector, stream):
    detector.reset_state()
    for number, features in enumerate(stream):
        if detector.predict(features)["data"]["is_drift"]:
            yield number
            detector.reset_state()


if __name__ == "__main__":
    _main(*sys.argv[1:])
