"""The paper's published figures, and ours laid out beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.tables import markdown
from oddframe.reports.evaluation.statistics import Floats, separation

_ODD = ("Constant", "Omniglot", "MNIST", "FashionMNIST", "SVHN", "CIFAR-100", "TrafficSign", "Noise")
_ON_CIFAR = {
    ("glow", "NLL"): (0.024, 0.001, 0.001, 0.010, 0.083, 0.582, 0.609, 1.0),
    ("glow", "S PNG"): (1.0, 1.0, 1.0, 0.998, 0.787, 0.683, 0.953, 1.0),
    ("glow", "S JPEG 2000"): (1.0, 0.994, 0.996, 0.998, 0.974, 0.757, 0.955, 1.0),
    ("glow", "S JPEG XL"): (1.0, 1.0, 1.0, 1.0, 0.950, 0.736, 0.931, 1.0),
    ("pixelcnn", "S PNG"): (1.0, 1.0, 1.0, 0.998, 0.787, 0.583, 0.916, 1.0),
    ("pixelcnn", "S JPEG XL"): (1.0, 1.0, 1.0, 1.0, 0.929, 0.535, 0.870, 1.0),
}
# (normal set, odd set, model, column).
_PUBLISHED = {
    ("CIFAR-10", odd, *key): auroc
    for key, row in _ON_CIFAR.items()
    for odd, auroc in zip(_ODD, row, strict=True)
} | {
    ("FashionMNIST", "MNIST", model, column): auroc
    for model, row in {"glow": (0.841, 0.493, 0.998), "pixelcnn": (0.821, 0.687, 0.967)}.items()
    for column, auroc in zip(("S PNG", "S JPEG 2000", "S JPEG XL"), row, strict=True)
}
_PUBLISHED_R = {"CIFAR-10": "−0.90 to −0.96", "FashionMNIST": "−0.75 to −0.78"}
_COMPRESSORS = {"PNG": "png", "JPEG 2000": "jpeg2000", "JPEG XL": "jpegxl", "WebP": "webp"}
_COLUMNS = {
    "NLL": "nll",
    "L′": "complexity",
    "T": "t",
    **{f"S {label}": f"s_{name}" for label, name in _COMPRESSORS.items()},
    "S L′": "s",
    "surprise": "surprise",
}


@dataclass(frozen=True)
class Trial:
    """One fitted model, and every test set's scores under it."""

    model: str
    preset: str
    normal: str
    weights: int
    steps: int
    epochs: float
    seconds: float
    sets: Mapping[str, Mapping[str, Floats]]
    pooled_noise: Mapping[int, Mapping[str, Floats]]
    largest_change: float
    """In S, between the fast path and eager float32."""

    def auroc(self, odd: str, score: str) -> float:
        return separation(self.sets[self.normal][score], self.sets[odd][score]).auroc


def aurocs(trial: Trial) -> str:
    """The paper has no local model, which is therefore set beside its Glow."""
    published_model = "glow" if trial.model == "local" else trial.model

    def cell(odd: str, column: str) -> str:
        published = _PUBLISHED.get((trial.normal, odd, published_model, column))
        return f"{trial.auroc(odd, _COLUMNS[column]):.3f}" + (
            "" if published is None else f" ({published:.3f})"
        )

    odd_sets = [name for name in trial.sets if name != trial.normal]
    return markdown(
        [{"Odd set": odd} | {column: cell(odd, column) for column in _COLUMNS} for odd in odd_sets]
    )


def pooled_noise(trial: Trial) -> str:
    return markdown(
        [
            {"Noise pooled by": label}
            | {str(k): f"{v[score].mean():.2f}" for k, v in trial.pooled_noise.items()}
            for label, score in (("NLL", "nll"), ("L′", "complexity"))
        ]
    )


def correlation(trial: Trial) -> str:
    """Each set counts alike."""
    count = min(len(scores["nll"]) for scores in trial.sets.values())

    def pooled(score: str) -> Floats:
        return np.concatenate([scores[score][:count] for scores in trial.sets.values()])

    ours = {k: f"{np.corrcoef(-pooled('nll'), pooled(f'l_{v}'))[0, 1]:.2f}" for k, v in _COMPRESSORS.items()}
    return markdown(
        [{"Pearson's r": "log-likelihood against L", **ours, "Paper": _PUBLISHED_R[trial.normal]}]
    )


def budgets(trials: Sequence[Trial]) -> str:
    return markdown(
        [
            {
                "Preset": f"`{trial.preset}`",
                "Weights": f"{trial.weights:,}",
                "Fit, s": f"{trial.seconds:.0f}",
                "Steps": f"{trial.steps:,}",
                "Epochs": f"{trial.epochs:.1f}",
                "Test bits/dim": f"{trial.sets[trial.normal]['nll'].mean():.3f}",
                **{
                    f"{odd}: S JPEG XL / surprise": " / ".join(
                        f"{trial.auroc(odd, score):.3f}" for score in ("s_jpegxl", "surprise")
                    )
                    for odd in (("SVHN", "CIFAR-100") if trial.normal == "CIFAR-10" else ("MNIST",))
                },
                "Fast path's largest change in S": f"{trial.largest_change:.4f}",
            }
            for trial in trials
        ]
    )
