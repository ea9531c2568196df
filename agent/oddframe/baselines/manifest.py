"""The part of a baseline that is JSON."""

from collections.abc import Sequence
from statistics import fmean
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.reference import Reference
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import OfAKind
from oddframe.records import ViewScore


class _Record(BaseModel):
    """An alias is the name that the file format has for a field."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )


class ViewSummary(_Record):
    """Means over the held-out images, in bits per dimension."""

    nll: float
    lengths: dict[str, float]
    complexity: float
    flagged: float
    """The share of held-out images with S > 0."""
    steps: int

    @classmethod
    def of(cls, scores: Sequence[ViewScore], steps: int) -> Self:
        return cls(
            nll=fmean(score.nll for score in scores),
            lengths={name: fmean(score.lengths[name] for score in scores) for name in scores[0].lengths},
            complexity=fmean(score.complexity for score in scores),
            flagged=fmean(score.s > 0 for score in scores),
            steps=steps,
        )

    @property
    def beats_compressors(self) -> bool:
        return self.nll < self.complexity


class Summary(_Record, OfAKind):
    model: str
    preset: str
    seed: int
    images: int
    held_out: int
    detectors: tuple[str, ...] = Field(alias="witnesses")
    """Those that feed surprise."""
    scene: ViewSummary
    detail: ViewSummary | None = None
    without_features: str | None = None
    """Why it lacks the pretrained features that its kind has by default."""

    @property
    def witnesses(self) -> tuple[str, ...]:
        return self.detectors

    @property
    def beats_compressors(self) -> bool:
        return self.scene.beats_compressors


class Manifest(_Record):
    preprocessing: Preprocessing = Field(alias="recipe")
    size: dict[str, int]
    """Of the model, whose family is `summary.model`."""
    codecs: dict[str, list[float]]
    """The compressors' lengths for fixed probe images."""
    codecs_from: str
    """The release of imagecodecs that gave them."""
    backbone: Backbone | None = None
    reference: Reference = Field(alias="norms")
    summary: Summary
