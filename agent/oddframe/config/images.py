"""The [images] and [video] tables: how pixels are read and measured."""

from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import AfterValidator, Field

from oddframe.config.base import Duration, Section

Compressor: TypeAlias = Literal["png", "jpeg2000", "jpegxl", "webp"]
COMPRESSORS: tuple[Compressor, ...] = get_args(Compressor)

_Edges: TypeAlias = tuple[float, float, float, float]


def _inside_the_frame(box: _Edges) -> _Edges:
    left, top, right, bottom = box
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError(
            f"{list(box)} is not [left, top, right, bottom] in fractions of the frame, "
            "such as [0.7, 0, 1, 0.1] for the top right corner"
        )
    return box


def _in_fixed_order(names: tuple[Compressor, ...]) -> tuple[Compressor, ...]:
    return tuple(name for name in COMPRESSORS if name in names)


Box: TypeAlias = Annotated[_Edges, AfterValidator(_inside_the_frame)]


class ImageSettings(Section):
    compressors: Annotated[tuple[Compressor, ...], Field(min_length=1), AfterValidator(_in_fixed_order)] = (
        COMPRESSORS
    )
    masks: dict[str, tuple[Box, ...]] = Field(default_factory=dict)
    """Regions to leave out, such as a burnt-in clock, by source name or glob."""
    bit_depth: int | None = Field(None, ge=8, le=16)
    """How many bits of a 16-bit sample the sensor fills. Unset, each image is read as 8, 12 or 16."""
    max_pixels: int = Field(64_000_000, gt=0, le=178_000_000)
    max_bytes: int = Field(256 * 2**20, gt=0)
    timeout: Annotated[Duration, Field(gt=0)] = 30.0
    """How long one image may keep a worker."""


class VideoSettings(Section):
    fps: float = Field(2.0, ge=1e-5, le=1000)
    """How many frames to take from each second of a video or a camera's stream."""
