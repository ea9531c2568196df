"""What `drift` remembers of a stored field: its commonest values, and what is usual for the frames of each."""

from dataclasses import dataclass, field

from oddframe.rules.window import Window

MOST_VALUES = 32
"""Of each field. The rarest makes way for a new one."""
KNOWN_FRAMES = 6
"""From which a value's own past counts."""
LEARNING_FRAMES = 300
"""In which a field's values show what is usual for each, unless a baseline was learnt from more."""
MEMORY_FRAMES = 600
_NOVELTY_FRAMES, _OPEN_ENDED = 75, 0.1
"""A field is an id if its value was new in more than this share of about so many of the last learnt frames."""
_FEWEST_PAIRS = 30
_CHANCE_LIKENESS, _SESSION_WEIGHT = 0.04, 24
"""Each unit of correlation between a value's successive frames, beyond chance, asks for so many times the evidence."""


@dataclass(slots=True)
class Run:
    """A segment's test of one side, since its level was last 0."""

    onset: int
    start: int
    start_points: int
    """The field's frames and points at the onset."""
    level: int = 0
    frames: int = 0
    points: int = 0
    finding: int | None = None
    window: Window = field(default_factory=Window)


@dataclass(slots=True)
class Segment:
    """The frames that share one value."""

    seen_at: int = 0
    """By its field's count of frames."""
    weight: float = 0.0
    """How many of about the last `MEMORY_FRAMES` it had, as of then."""
    learnt: int = 0
    points: list[int] = field(default_factory=list)
    """For each side, the sum over the frames that were learnt from."""
    last: bytes = b""
    """The points of the last of those."""
    runs: dict[int, Run] = field(default_factory=dict)
    """By side."""

    @property
    def faulty(self) -> bool:
        return any(run.finding is not None for run in self.runs.values())

    def weight_at(self, frames: int) -> float:
        return self.weight * (1 - 1 / MEMORY_FRAMES) ** (frames - self.seen_at)


@dataclass(slots=True)
class Split:
    """One field, and the segments into which it splits the frames."""

    points: list[int]
    """For each side, the sum over all of its frames."""
    frames: int = 0
    present_at: int = 0
    """The last of them that had the field."""
    in_a_row: int = 0
    segments: dict[str, Segment] = field(default_factory=dict)
    learnt: int = 0
    novelty: float = 0.0
    dropped: int = 0
    """The most learnt frames of any value that has had to make way."""
    squares: int = 0
    pairs: int = 0
    steps: int = 0
    """Sums over the learnt frames: of squared points, and of squared changes between a value's successive frames."""
    patience: float = 1.0
    """How many times the usual evidence a fault needs, because one user's pictures are alike."""

    @property
    def is_id(self) -> bool:
        """If so, a new value is no news, and only those that were common from the start are watched."""
        return self.novelty > _OPEN_ENDED

    def count(self, value: str, points: bytes, *, learning: bool) -> Segment | None:
        """The frame's segment, if it is watched."""
        self.frames, self.points = self.frames + 1, _added(self.points, points)
        if self.is_id and not learning:
            self.segments = {
                each: own for each, own in self.segments.items() if own.learnt >= KNOWN_FRAMES or own.faulty
            }
            if value not in self.segments:
                return None
        if value not in self.segments and len(self.segments) >= MOST_VALUES:
            rarest = self.segments.pop(min(self.segments, key=self._worth))
            self.dropped = max(self.dropped, rarest.learnt)
            rarest.runs.clear()
        segment = self.segments.setdefault(value, Segment())
        self.in_a_row = self.in_a_row + 1 if segment.seen_at == self.frames - 1 else 1
        segment.weight, segment.seen_at = segment.weight_at(self.frames) + 1, self.frames
        return segment

    def learn(self, segment: Segment, points: bytes) -> None:
        """From the frame that was last counted."""
        self.learnt += 1
        self.novelty += ((not segment.learnt) - self.novelty) / min(self.learnt, _NOVELTY_FRAMES)
        self.squares += sum(each * each for each in points)
        if segment.last:
            self.pairs += 1
            self.steps += sum((one - other) ** 2 for one, other in zip(points, segment.last, strict=True))
        variance = self.squares / self.learnt - sum((each / self.frames) ** 2 for each in self.points)
        if self.pairs > _FEWEST_PAIRS and variance > 1:
            likeness = 1 - self.steps / self.pairs / (2 * variance)
            self.patience = 1 + _SESSION_WEIGHT * max(likeness - _CHANCE_LIKENESS, 0)
        segment.learnt, segment.last = segment.learnt + 1, points
        segment.points = _added(segment.points or [0] * len(points), points)

    def _worth(self, value: str) -> tuple[bool, float]:
        segment = self.segments[value]
        return segment.faulty, segment.learnt + segment.weight_at(self.frames)


def _added(sums: list[int], points: bytes) -> list[int]:
    return [one + other for one, other in zip(sums, points, strict=True)]
