"""What the agent tells of its own work: metrics, health, and the log of what it could not score."""

import math
import time
from collections import Counter as Tally
from collections.abc import Sequence

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oddframe.inputs.stream import Batch
from oddframe.records import Outcome

log = structlog.get_logger()

# A stream reports at least every 30 s, even when it has nothing to read.
_UNREADY_AFTER = 45.0
_STALLED_AFTER = 300.0
_MOST_REJECT_LINES = 10
"""For one batch."""


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._frames = Counter("oddframe_frames", "Frames stored.", ["source", "status"], registry=registry)
        self._lost = Counter(
            "oddframe_lost_offsets", "Offsets deleted before they were read.", registry=registry
        )
        self._lag = Gauge(
            "oddframe_lag_messages", "Messages that this replica has yet to read.", registry=registry
        )
        self._stages = Histogram(
            "oddframe_stage_seconds", "Time a batch spends in a stage.", ["stage"], registry=registry
        )
        self._paused = Gauge("oddframe_paused", "1 while the input waits for fits.", registry=registry)
        self._warned_at, self._outage = -math.inf, False
        self._started_at = time.monotonic()
        self._done_at: dict[str, float | None] = {"batch was stored": None, "pass of the rules ended": None}

    def stage(self, name: str) -> Histogram:
        return self._stages.labels(name)

    def stored(self, batch: Batch, added: Sequence[Outcome], names: dict[int, str]) -> None:
        counts = Tally((outcome.source_id, outcome.status) for outcome in added)
        for (source, status), count in counts.items():
            self._frames.labels(names[source], status).inc(count)
        rejects = Tally((each.frame.source, each.error) for each in added if each.status == "rejected")
        for (name, error), count in rejects.most_common(_MOST_REJECT_LINES):
            log.warning("rejected", frames=count, source=name, error=error)
        if others := rejects.most_common()[_MOST_REJECT_LINES:]:
            log.warning("rejected for other reasons; see frame_rejects", frames=sum(n for _, n in others))
        for mark in batch.marks:
            if mark.outage or mark.lag is not None:
                self._outage = mark.outage
            for gap in mark.gaps:
                first, after = gap.first_offset, gap.next_offset
                log.error(
                    "messages were deleted before they were read", feed=gap.feed, first=first, next=after
                )
                self._lost.inc(after - first)
            if mark.lag is not None:
                self._lag.set(mark.lag)
        if batch.messages or any(mark.outage or mark.lag is not None for mark in batch.marks):
            self._done_at["batch was stored"] = time.monotonic()

    def paused(self, paused: bool) -> None:
        self._paused.set(paused)
        if paused:
            self._done_at["batch was stored"] = now = time.monotonic()
            if now - self._warned_at > _STALLED_AFTER:
                self._warned_at = now
                log.warning("more than learn.waiting frames wait for baselines, so the input waits too")

    def rules_passed(self) -> None:
        self._done_at["pass of the rules ended"] = time.monotonic()

    def unready(self) -> str | None:
        """Why the agent is not doing its job just now, or None."""
        if self._outage:
            return "waiting for the input, which cannot be reached"
        return "starting" if None in self._done_at.values() else self._overdue(_UNREADY_AFTER)

    def stalled(self) -> str | None:
        """Why the agent should be restarted, or None. A restart would not end an outage of the input."""
        return self._overdue(_STALLED_AFTER)

    def _overdue(self, seconds: float) -> str | None:
        for event, done_at in self._done_at.items():
            if (waited := time.monotonic() - (done_at or self._started_at)) > seconds:
                return f"no {event} in {waited:.0f} s"
        return None
