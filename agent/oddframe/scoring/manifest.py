"""The part of a baseline that is JSON."""

from pydantic import BaseModel, ConfigDict

from oddframe.imaging.recipe import Recipe
from oddframe.rules.norms import Norms


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class ViewSummary(_Record):
    """Means over the held-out images, in bits per dimension."""

    nll: float
    lengths: dict[str, float]
    complexity: float
    flagged: float
    """The share of held-out images with S > 0."""
    steps: int

    @property
    def beats_compressors(self) -> bool:
        return self.nll < self.complexity


class Summary(_Record):
    model: str
    preset: str
    seed: int
    images: int
    held_out: int
    scene: ViewSummary
    detail: ViewSummary | None = None

    @property
    def beats_compressors(self) -> bool:
        return self.scene.beats_compressors


class Backbone(_Record):
    """The pretrained network of `fit --semantic`."""

    name: str
    """A Hugging Face repository or a folder."""
    revision: str | None
    """The repository's commit."""


class Manifest(_Record):
    recipe: Recipe
    size: dict[str, int]
    """Of the model, whose family is `summary.model`."""
    codecs: dict[str, list[float]]
    """The compressors' lengths for fixed probe images."""
    backbone: Backbone | None = None
    norms: Norms
    summary: Summary
