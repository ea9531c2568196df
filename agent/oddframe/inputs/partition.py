"""How far one Kafka partition has been read, in offsets and in time."""

import time
import zlib
from dataclasses import dataclass
from typing import Any

from oddframe.records import Message, Position


@dataclass(slots=True)
class Partition:
    """Of one incarnation of a topic. `reached` and `complete_until` are those of `records.Progress`."""

    name: str
    topic_id: str
    reached: float
    next_offset: int = -1
    complete_until: float = 0.0
    goal: tuple[float, int] | None = None
    """A time, and the partition's end offset then."""

    def read(self, record: Any, now: float) -> Message:
        sent_at = record.timestamp / 1000 if record.timestamp > 0 else now
        # Our own clock may have been set back.
        self.reached, self.complete_until = min(self.reached, now), min(self.complete_until, now)
        # The producer's clock is believed only between the previous arrival and now.
        if self.reached < sent_at <= now or not self.reached:
            self.reached = min(sent_at, now)
        stamp = (record.timestamp << 20 ^ zlib.crc32((record.value or b"")[-4096:])) & (2**63 - 1)
        position = Position("kafka", record.topic, record.partition, record.offset, stamp)
        message = Message(
            position, record.value, record.key, record.headers, sent_at, self.reached, topic_id=self.topic_id
        )
        self.advance(record.offset + 1)
        return message

    def advance(self, offset: int) -> None:
        self.next_offset = offset
        if self.goal and offset >= self.goal[1]:
            self.complete_until, self.goal = self.goal[0], None
            self.reached = min(max(self.reached, self.complete_until), time.time())
