"""How long a condition has held, in frames and in event time. Every rule that judges frames waits with it."""

from dataclasses import dataclass


@dataclass(slots=True)
class Window:
    """For one condition on one channel. Step it only with frames that measure that channel."""

    hits: bytes = b""
    """A bit for each recent frame. Empty once none of them met the condition."""
    since: float | None = None
    """When enough frames had met it."""

    def step(
        self, hit: bool, time: float, frames: int = 1, of_last: int | None = None, seconds: float = 0
    ) -> bool:
        """Whether this frame meets it, `frames` of the last so many do, and that has been so for `seconds`."""
        bits = (int.from_bytes(self.hits) << 1 | bool(hit)) & ((1 << (of_last or frames)) - 1)
        self.hits = bits.to_bytes((bits.bit_length() + 7) // 8)
        if bits.bit_count() < frames:
            self.since = None
        elif self.since is None:
            self.since = time
        return hit and self.since is not None and abs(time - self.since) >= seconds
