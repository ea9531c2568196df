"""Rebuilds the weights of the network that judges cameras, from clean footage with drawn faults.

FOOTAGE has a folder for each camera of benchmarks/training/cameras.toml, and for each tuning camera.
"""

import sys
from importlib.resources import files
from pathlib import Path

import click
import numpy as np
import safetensors.torch
import torch

from benchmarks.training.clips import cameras, clips, stills
from benchmarks.training.descent import fitted
from benchmarks.training.examples import examples
from oddframe.detectors.camera import network

_FRAMES_A_CLIP = 700
"""About so many of a clip's frames give examples, in each of its lives."""
_ORIGINAL, _STILL, _HEALTHY = 2, 0.4, 1.5
"""How often a camera's own frames and a still are drawn against a reframing, and healthy examples against faulty."""


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--cache", required=True, type=click.Path(path_type=Path), help="A folder for each camera's looks."
)
@click.option("--steps", default=16_000)
@click.option("--without", multiple=True, help="Leave this camera out.")
def main(footage, cache, steps, without):
    torch.set_flush_denormal(True)
    cache.mkdir(parents=True, exist_ok=True)
    parts = []
    for name, camera in cameras().items():
        if name not in without:
            print(name, file=sys.stderr)
            rng = np.random.default_rng(0)
            parts += (
                _arrays(clip, rng, 1 if place else _ORIGINAL)
                for place, clip in enumerate(clips(name, camera, footage, cache))
            )
    parts += (_arrays(clip, rng, _STILL) for clip in stills(cache))
    maps, whole, classes, chances = map(np.concatenate, zip(*parts, strict=True))
    del parts
    weights = fitted(*map(torch.from_numpy, (maps, whole, classes)), chances, steps)
    out = files("oddframe.detectors.camera") / network.WEIGHTS
    safetensors.torch.save_file({name: each.half() for name, each in weights.items()}, str(out))
    print(f"Wrote {out}, from {len(maps):,} examples.")


def _arrays(clip, rng, weight):
    rows = [
        (maps.astype(np.float16), *rest)
        for maps, *rest in examples(clip, rng, min(1, _FRAMES_A_CLIP / len(clip)))
    ]
    maps, whole, classes = map(np.array, zip(*rows, strict=True))
    healthy = classes == 0
    chances = np.where(healthy, _HEALTHY / max(healthy.sum(), 100), 1 / max((~healthy).sum(), 100))
    return maps, whole, classes, chances * weight


if __name__ == "__main__":
    main()
