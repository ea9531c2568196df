"""How well surprise tells odd images from normal ones, with baselines that `oddframe fit` makes by default.

python -m benchmarks.accuracy [--semantic] [--video]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.cameras_footage import highway, vtest
from benchmarks.tables import markdown
from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.images import fit_images
from oddframe.baselines.scorer import Scorer, score_images
from oddframe.config.images import ImageSettings
from oddframe.imaging.pool import Pool
from oddframe.reports.evaluation.statistics import separation, tabulate
from tests.support.command import COMMAND
from tests.support.data import DATA, constant_images, image_set, noise_images

NORMAL = {"CIFAR-10": "cifar10", "FashionMNIST": "fashionmnist"}
FILES = {
    "SVHN": "svhn_test",
    "TrafficSign": "gtsrb_test",
    "CIFAR-100": "cifar100_test",
    "MNIST": "mnist_test",
    "FashionMNIST": "fashionmnist_test",
    "CIFAR-10": "cifar10_test",
    "Omniglot": "omniglot",
}
TUNED_ON = 500
"""The last images of each odd file chose the defaults, so they are left out."""
CLOSE = {("CIFAR-10", odd) for odd in ("SVHN", "TrafficSign", "CIFAR-100")} | {("FashionMNIST", "MNIST")}
SEMANTIC_NORMAL, SEMANTIC_CLOSE, SEMANTIC_FAR = 1000, 500, 50
"""Images a set, since the backbone takes a tenth of a second over each."""


def odd_sets(normal):
    for name, file in FILES.items():
        if name != normal:
            yield name, image_set(file)[:-TUNED_ON]
    yield "Constant", constant_images(1500)
    yield "Noise", noise_images(1500)


def fitted(normal, options):
    """The baseline, and the seconds of the clock and of the CPU that the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        out, began, before = Path(folder) / "baseline", time.monotonic(), _children_seconds()
        images = DATA / "sets" / f"{NORMAL[normal]}_train.npz"
        subprocess.run([*COMMAND, "fit", images, "--out", out, *options], check=True, stdout=sys.stderr)
        return Baseline.load(out), time.monotonic() - began, _children_seconds() - before


def _children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def set_tables(normal, semantic, seed, pool):
    baseline, wall, cpu = fitted(normal, ["--seed", str(seed), *["--semantic"] * semantic])
    scorer, usual = Scorer(baseline), baseline.summary.scene.nll

    def scored(images, most):
        return tabulate(list(score_images(images[: most if semantic else None], scorer, pool)), usual)

    negatives = scored(image_set(f"{NORMAL[normal]}_test"), SEMANTIC_NORMAL)
    surprise = negatives["surprise"]
    about = {"Normal": normal, "Fit, s": f"{wall:.0f}", "Fit, CPU-s": f"{cpu:.0f}"}
    about |= {"Held-out NLL": f"{usual:.3f}", "Test NLL": f"{negatives['nll'].mean():.3f}"}
    about |= {"Test images": len(surprise), "S > 0": f"{np.mean(negatives['s'] > 0):.2%}"}
    about |= {f"Surprise > {level}": f"{np.mean(surprise > level):.2%}" for level in (1, 2, 3)}
    rows = []
    for name, images in odd_sets(normal):
        odd = scored(images, SEMANTIC_CLOSE if (normal, name) in CLOSE else SEMANTIC_FAR)
        nll, s, joint = (separation(negatives[key], odd[key]) for key in ("nll", "s", "surprise"))
        row = {"Odd": name, "Images": len(odd["s"]), "NLL": f"{nll.auroc:.3f}", "S": f"{s.auroc:.3f}"}
        row |= {
            "Surprise": f"{joint.auroc:.4f}",
            "95% interval": f"{joint.auroc_low:.3f}–{joint.auroc_high:.3f}",
        }
        rows.append(row | {"Median surprise": f"{np.median(odd['surprise']):.1f}"})
    return f"{markdown([about])}\n{markdown(rows)}"


def video_row(name, frames, seed, pool):
    """Fits the first half of a clip, and scores the second."""
    half = len(frames) // 2
    scorer = Scorer(fit_images(frames[:half], ImageSettings(), seed=seed))
    later = tabulate(list(score_images(frames[half:], scorer, pool)), 0.0)
    row = {"Clip": name, "Fitted": half, "Highest S, scene": f"{later['s'].max():.2f}"}
    row |= {"Highest S, detail": f"{later['detail_s'].max():.2f}"}
    row |= {
        "Clean, median": f"{np.median(later['surprise']):.1f}",
        "Clean, highest": f"{later['surprise'].max():.1f}",
    }
    row |= {"Clean > 2": f"{np.mean(later['surprise'] > 2):.0%}"}
    return row


@click.command()
@click.option("--normal", "chosen", multiple=True, type=click.Choice(list(NORMAL)), default=list(NORMAL))
@click.option("--semantic", is_flag=True, help="Fit with pretrained features, and score fewer images.")
@click.option("--video", is_flag=True, help="Measure two real cameras instead.")
@click.option("--seed", default=0)
def main(chosen, semantic, video, seed):
    with Pool(ImageSettings()) as pool:
        if video:
            print(markdown([video_row(clip.__name__, list(clip()), seed, pool) for clip in (highway, vtest)]))
        else:
            for normal in chosen:
                print(set_tables(normal, semantic, seed, pool), flush=True)


if __name__ == "__main__":
    main()
