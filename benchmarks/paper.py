"""Repeat the experiments of Serrà et al. (2020) with any model, through the product's own fit and scorer.

The negatives are the normal set's test images, which no fit has seen. The paper's figures are in brackets:
its FLIF stands beside JPEG XL, and its JPEG 2000 (Part 1) beside Part 15.
"""

import functools
import time
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks import paper_tables
from benchmarks.models import eager
from oddframe.baselines.fitting.frames import fit
from oddframe.baselines.scorer import Scorer
from oddframe.config.images import ImageSettings
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.reports.evaluation.statistics import Floats, tabulate
from oddframe_models.families import PRESETS, restore
from oddframe_models.inference import pick_device
from tests.support.data import constant_images, image_set, noise_images

_TRAIN = {"CIFAR-10": "cifar10_train", "FashionMNIST": "fashionmnist_train"}
_TEST = {
    "CIFAR-10": "cifar10_test",
    "Constant": constant_images,
    "Omniglot": "omniglot",
    "MNIST": "mnist_test",
    "FashionMNIST": "fashionmnist_test",
    "SVHN": "svhn_test",
    "CIFAR-100": "cifar100_test",
    "TrafficSign": "gtsrb_test",
    "Noise": noise_images,
}
_POOLINGS = (1, 2, 4, 8, 16, 32)
_SIZES = {"glow": ("paper-2x16", "paper-3x16", "paper")}


def pooled(noise: np.ndarray, factor: int) -> np.ndarray:
    """Averaged over squares of `factor` pixels, and enlarged again by nearest neighbour."""
    means = noise.reshape(len(noise), -1, factor, 32 // factor, factor, 3).mean((2, 4))
    return means.round().astype(np.uint8).repeat(factor, 1).repeat(factor, 2)


@dataclass
class _Bench:
    model: str
    time_budget: float
    device: str
    train_images: int
    test_images: int
    keep: Path | None
    pool: Pool

    def _prepare(self, images: np.ndarray) -> list[Prepared]:
        return list(self.pool.map(images, Preprocessing()))

    @functools.cached_property
    def _test_sets(self) -> dict[str | int, list[Prepared]]:
        count = self.test_images
        sets = {k: v(count) if callable(v) else image_set(v)[:count] for k, v in _TEST.items()}
        sets |= {factor: pooled(noise_images(count // 10 + 1), factor) for factor in _POOLINGS}
        return {name: self._prepare(images) for name, images in sets.items()}

    def trial(self, normal: str, preset: str) -> paper_tables.Trial:
        frames = self._prepare(image_set(_TRAIN[normal])[: self.train_images])
        began = time.perf_counter()
        baseline = fit(
            frames,
            Preprocessing(),
            model=self.model,
            preset=preset,
            time_budget=self.time_budget,
            device=self.device,
        )
        seconds = time.perf_counter() - began
        if self.keep:
            baseline.save(self.keep / f"{self.model}-{preset}-{normal}.baseline")
        scorer, summary = Scorer(baseline, self.device), baseline.summary
        scores = {k: tabulate(scorer.score(v), summary.scene.nll) for k, v in self._test_sets.items()}
        network = restore(self.model, baseline.manifest.size, baseline.part("model"))
        shown = summary.scene.steps * PRESETS[self.model][preset].schedule.batch
        return paper_tables.Trial(
            self.model,
            preset,
            normal,
            sum(parameter.numel() for parameter in network.parameters()),
            summary.scene.steps,
            shown / (summary.images - summary.held_out),
            seconds,
            {name: scores[name] for name in _TEST},
            {factor: scores[factor] for factor in _POOLINGS},
            self._largest_change(network, scores),
        )

    def _largest_change(self, network: torch.nn.Module, scores: dict[str | int, dict[str, Floats]]) -> float:
        device, count = pick_device(self.device), self.test_images // 10 + 1
        views = np.stack([frame.scene for name in _TEST for frame in self._test_sets[name][:count]])
        fast = np.concatenate([scores[name]["nll"][:count] for name in _TEST])
        return float(np.abs(eager(network.to(device), views, device).numpy() - fast).max())


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", default="local", type=click.Choice(list(PRESETS)))
@click.option("--preset", default="default")
@click.option("--time-budget", default=180.0, help="Seconds for each fit.")
@click.option(
    "--experiment", "chosen", multiple=True, default=[*_TRAIN, "size"], type=click.Choice([*_TRAIN, "size"])
)
@click.option("--size", "sizes", multiple=True, help="A preset for the size experiment.")
@click.option("--train-images", default=20_000)
@click.option("--test-images", default=2000, help="Of each set.")
@click.option(
    "--keep", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Save baselines here."
)
@click.option("--device", default="auto")
def main(model: str, preset: str, chosen: tuple[str, ...], sizes: tuple[str, ...], **options) -> None:
    sizes = sizes or _SIZES.get(model) or tuple(PRESETS[model])[:3]
    if unknown := {preset, *sizes} - PRESETS[model].keys():
        raise click.UsageError(
            f"{model} has no preset {unknown.pop()}; choose from {', '.join(PRESETS[model])}"
        )
    with Pool(ImageSettings()) as pool:
        trial = functools.cache(_Bench(model, pool=pool, **options).trial)
        for normal in (name for name in _TRAIN if name in chosen):
            result = trial(normal, preset)
            tables = [paper_tables.aurocs, paper_tables.pooled_noise, paper_tables.correlation]
            print(f"### {model} `{preset}`, trained on {normal}\n\n{paper_tables.budgets([result])}")
            print(*(table(result) for table in tables), sep="\n", flush=True)
        if "size" in chosen:
            print(f"### {model}: model size, on CIFAR-10\n")
            print(paper_tables.budgets([trial("CIFAR-10", size) for size in sizes]))


if __name__ == "__main__":
    main()
