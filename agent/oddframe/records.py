"""The plain values that pass between layers. Times are seconds since the Unix epoch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias, Union

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Payload: TypeAlias = Union[bytes, "NDArray[np.uint8]", "NDArray[np.uint16]"]
"""An encoded image, or pixels as (height, width) or (height, width, channels) in RGB(A) order."""

Input: TypeAlias = Literal["kafka", "file", "camera"]
Status: TypeAlias = Literal["scored", "rejected", "skipped", "warming"]
NO_PARTITION = -1


@dataclass(frozen=True, slots=True)
class Position:
    """Where a message stands in its stream. A replay gives the same position again."""

    input: Input
    origin: str
    """The topic, the file's path or the camera's name."""
    partition: int
    """An input that has no partitions gives NO_PARTITION."""
    offset: int
    """In a video file, the sampled frame's number from 1. From a camera, the time in microseconds."""
    stamp: int
    """Tells apart messages that reuse a place: a re-created topic, a rewritten file."""

    def __str__(self) -> str:
        return f"{self.origin}/{self.partition}@{self.offset}" if self.input == "kafka" else self.origin

    def columns(self) -> dict[str, object]:
        """As the SQL views, the commands and the HTTP API name them."""
        kafka = {"kafka_topic": self.origin, "kafka_partition": self.partition, "kafka_offset": self.offset}
        return {
            **(kafka if self.input == "kafka" else dict.fromkeys(kafka)),
            "file": self.origin if self.input == "file" else None,
        }


@dataclass(frozen=True, slots=True)
class Message:
    """One Kafka record, image file or frame of video, unopened."""

    position: Position
    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    sent_at: float = 0.0
    """By the producer's clock, which may be wrong."""
    arrived_at: float = 0.0
    """When the stream took it: never in the future, never going back within a partition."""
    error: str | None = None
    """Why the stream could not read it."""
    topic_id: str = ""
    id: str | None = None
    """Where the input itself has a name for it."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How far one feed, a partition or a folder, has been read."""

    name: str
    reached: float = 0.0
    """No later message arrived before this."""
    complete_until: float = 0.0
    """Every message that the feed held at this time, by our own clock, has been read."""


@dataclass(frozen=True, slots=True)
class Gap:
    """Offsets that were deleted before they were read."""

    feed: str
    first_offset: int
    next_offset: int


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a message. It has an image, or the reason that it has none."""

    position: Position
    item: int
    """Its place among the images of its message, from 0."""
    source: str
    event_time: float
    arrived_at: float
    image: Payload | None = None
    error: str | None = None
    message_id: str | None = None
    meta: Mapping[str, object] | None = None


@dataclass(frozen=True, slots=True)
class ViewScore:
    """The paper's quantities for one view, in bits per dimension."""

    nll: float
    lengths: Mapping[str, float]

    @property
    def complexity(self) -> float:
        """The paper's L′: the best compressor's length."""
        return min(self.lengths.values())

    @property
    def s(self) -> float:
        return self.nll - self.complexity


@dataclass(frozen=True, slots=True)
class Score:
    """All that is known of a scored frame. The model's numbers are finite."""

    baseline: str
    """The content hash of the baseline that gave it."""
    scene: ViewScore
    detail: ViewScore | None
    surprise: float
    channels: Mapping[str, float]
    """The signals that the baseline's detectors measured, by their names in `detectors.channels`."""
    width: int
    height: int
    digest: int
    """A signed 64-bit hash of the views' pixels."""
    code: bytes | None = None
    """Its pretrained features, as `detectors.population` packs them. Empty if only its surprise holds them."""


@dataclass(frozen=True, slots=True)
class Picture:
    frame_id: int
    source_id: int
    event_time: float
    surprise: float
    image: bytes
    heat: bytes
    normal: bool


@dataclass(slots=True)
class Outcome:
    """What became of a frame: its row."""

    frame: Frame
    source_id: int
    status: Status
    score: Score | None = None
    error: str | None = None
    unkeyed: bool = False
    """Its topic is not keyed by source, so the frames around it may be on any partition."""
    channels: Mapping[str, float] = field(default_factory=dict)
    """The signals that were measured before the model, which need no baseline."""
    reason: str | None = None
    """What its verdict calls it, if it has a score."""
    episodic: bool = False
    """Its baseline is a camera's, whose frames come in episodes."""


@dataclass(frozen=True, slots=True)
class Observation:
    """What the rules see of one frame."""

    frame_id: int
    event_time: float
    arrived_at: float
    status: Status
    score: Score | None = None
    error: str | None = None
    channels: Mapping[str, float] = field(default_factory=dict)
    """Its row's signals. A frame may have some and no score."""
    collected: bool = False
    """A baseline was learnt from it, so the rules do not judge its score."""
    again: bool = False
    """The rules saw it while it waited for a baseline. Now that it has a score, it only counts for ranking."""
    meta: Mapping[str, object] | None = None
    message_id: str | None = None


@dataclass(frozen=True, slots=True)
class Suspect:
    """One of an alert's worst frames."""

    frame_id: int
    source: str
    event_time: float
    surprise: float | None
    s: float | None


@dataclass(frozen=True, slots=True)
class Entry(Suspect):
    """One of a digest's frames."""

    copies: int = 1
    """How often this very picture came in the digest's window. A camera's frames go by episode instead."""
    reason: str = ""
    message_id: str | None = None
    meta: Mapping[str, object] | None = None


@dataclass(slots=True)
class Alert:
    """One incident, from firing to resolved."""

    id: str
    """The same whenever the same frames raise it."""
    rule: str
    kind: str
    source: str | None
    """None where the alert is about several sources."""
    started_at: float
    reason: str
    """A short name from a fixed list: "blurred", "frozen", "unfamiliar content"."""
    evidence: str
    """A sentence with the figures behind the reason."""
    fired_frame: int | None = None
    frames: list[Suspect] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    """The other rules that saw the same fault."""
    resolved_at: float | None = None
    resolved_frame: int | None = None

    @property
    def state(self) -> Literal["firing", "resolved"]:
        return "firing" if self.resolved_at is None else "resolved"
