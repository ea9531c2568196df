"""A stream reads ahead on its own thread, into a bounded queue from which micro-batches are cut."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from oddframe.config.service import BatchSettings
from oddframe.records import Gap, Message, Progress


@dataclass(frozen=True, slots=True)
class Mark:
    """What will be true once every message before it is stored."""

    progress: Sequence[Progress] = ()
    gaps: Sequence[Gap] = ()
    files: Sequence[tuple[str, int | None]] = ()
    """Each file that has been read to its end, with its stamp; or with None, one that no longer exists."""
    offsets: Mapping[Any, Any] = field(default_factory=dict)
    lag: int | None = None
    """How many messages were still to be read."""
    drained: bool = False
    outage: bool = False
    """The input cannot be reached, and the stream is waiting for it."""


@dataclass(slots=True)
class Batch:
    messages: list[Message] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)


class Stream(ABC):
    def __init__(self, limits: BatchSettings) -> None:
        self._limits = limits
        self._queue: deque[tuple[float, Message | Mark]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._failure: Exception | None = None
        self._reader = threading.Thread(
            target=self._guarded, args=(self._read,), name="oddframe-stream", daemon=True
        )

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._reader.join(timeout=20)

    def take(self, wait: float, most: int | None = None) -> Batch | None:
        """The next batch, if one closes on count, bytes or age within `wait` seconds."""
        deadline = time.monotonic() + wait
        with self._changed:
            while (closes := self._closes_at()) > (now := time.monotonic()):
                if self._failure:
                    raise self._failure
                if now >= deadline:
                    return None
                self._changed.wait(min(closes, deadline) - now)
            batch, size, count = Batch(), 0, min(self._limits.count, most or self._limits.count)
            while self._queue:
                item = self._queue[0][1]
                if isinstance(item, Mark):
                    batch.marks.append(item)
                elif len(batch.messages) < count and size < self._limits.bytes:
                    batch.messages.append(item)
                    size += _size(item)
                else:
                    break
                self._queue.popleft()
            self._bytes -= size
            return batch

    def commit(self, batch: Batch) -> None:  # noqa: B027 (for most inputs, the rows are all the record there is)
        """The batch is stored, and need not be read again."""

    @abstractmethod
    def covers(self, origin: str) -> bool:
        """Whether messages with that `Position.origin` come from this input."""

    @abstractmethod
    def _read(self) -> None:
        """Fill the queue until closing."""

    def _guarded(self, work: Callable[..., None], *arguments: object) -> None:
        try:
            work(*arguments)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _put(self, *items: Message | Mark, waited: float = 0.0) -> None:
        """`waited` is how much of a batch's age the items have spent elsewhere."""
        with self._changed:
            since = time.monotonic() - waited
            self._queue.extend((since, item) for item in items)
            self._bytes += sum(_size(item) for item in items if isinstance(item, Message))
            self._changed.notify()

    def _holds(self, batches: int) -> bool:
        return len(self._queue) >= batches * self._limits.count or self._bytes >= batches * self._limits.bytes

    def _full(self) -> bool:
        return self._holds(2)

    def _wait_for_room(self) -> bool:
        """False if the stream is closing."""
        while self._full() and not self._closing.wait(0.01):
            pass
        return not self._closing.is_set()

    def _closes_at(self) -> float:
        if not self._queue:
            return float("inf")
        return self._queue[0][0] + (0 if self._holds(1) else self._limits.age)


def _size(message: Message) -> int:
    headers = sum(len(value or b"") for _, value in message.headers)
    return len(message.value or b"") + len(message.key or b"") + headers
