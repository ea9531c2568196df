"""The tables that shape the running agent."""

from typing import Annotated

from pydantic import AfterValidator, ByteSize, Field, PositiveFloat

from oddframe.config.base import Duration, Section, matches
from oddframe.kinds import Kind

_DAY = 86_400.0


class BatchSettings(Section):
    """A micro-batch closes at the first of these that it reaches."""

    count: int = Field(512, ge=1, le=20_000)
    bytes: ByteSize = Field(ByteSize(16 << 20), gt=0)
    age: Duration = 0.05


class IntakeSettings(Section):
    max_sources: int = Field(200, ge=1)
    max_fps: dict[str, PositiveFloat] = {}
    """By source name or glob; the first match counts."""

    def fps_cap(self, source: str) -> float | None:
        return next((fps for pattern, fps in self.max_fps.items() if matches(source, pattern)), None)


class SourceLearning(Section):
    frames: int = Field(600, ge=100, le=50_000)
    over: Duration = 0.0
    """The frames are picked evenly over at least this long."""
    time_budget: Duration = Field(60.0, ge=1)
    kind: Kind | None = None
    """Unless given, it is told from the frames."""
    features: bool = True
    """Whether uploads and parts get pretrained features."""


class LearnSettings(SourceLearning):
    waiting: int = Field(10_000, ge=0)
    """The input pauses while more frames than this wait for fits, besides those that are learnt from."""
    sources: dict[str, SourceLearning] = {}
    """By source name or glob. The first match counts, for the keys that it gives."""

    def of(self, source: str) -> SourceLearning:
        for pattern, own in self.sources.items():
            if matches(source, pattern):
                return self.model_copy(update=own.model_dump(exclude_unset=True))
        return self


class CameraSettings(Section):
    """Each key lists sources, by name or glob."""

    fixed_light: tuple[str, ...] = ()
    """A change of their light is a fault, without waiting a day to see that it never changes."""
    stop_learning: tuple[str, ...] = ()
    """They remember no new looks, and their models are not refitted."""


def _not_by_mistake(seconds: float) -> float:
    if seconds < 600:
        raise ValueError(
            f'{seconds:g} seconds is under the least, 10m; a number of days needs a unit, as in "30d"'
        )
    return seconds


_Lifetime = Annotated[Duration, AfterValidator(_not_by_mistake), Field(le=36_500 * _DAY)]


def _not_without_unit(size: ByteSize) -> ByteSize:
    if size < 10_000_000:
        raise ValueError(f'{size} bytes is under the least, 10MB; a size needs a unit, as in "50GB"')
    return size


class RetentionSettings(Section):
    frames: _Lifetime = 30 * _DAY
    minutes: _Lifetime = 90 * _DAY
    max_size: Annotated[ByteSize, AfterValidator(_not_without_unit)] | None = None
    """Of the whole database. Over it frames are dropped before their time, old calm ones first."""


class PictureSettings(Section):
    keep: bool = True
    budget: ByteSize = Field(ByteSize(500_000_000), gt=0)
    expiry: _Lifetime = 7 * _DAY

    def budget_under(self, retention: RetentionSettings) -> int:
        """Pictures get no more than a quarter of a capped database."""
        budget = min(self.budget, retention.max_size // 4) if retention.max_size else self.budget
        return budget if self.keep else 0
