"""Pretrained features in the agent: which frames get them under load, and what happens while they cannot be had."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from zlib import crc32

import sqlalchemy as sa
import structlog

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change
from oddframe.config.service import LearnSettings
from oddframe.detectors.features import backbone
from oddframe.errors import BaselineError
from oddframe.kinds import KINDS, Kind
from oddframe.records import Frame
from oddframe.service.scorers import Scorers
from oddframe.store import alerts, baselines, metadata, sources
from oddframe.store.database import Database
from oddframe.store.sources import Source

log = structlog.get_logger()

RETRY_SECONDS = 600.0
_FRAMES_A_BATCH = 32
"""Always get features. An agent that keeps up has small batches, so there that is every frame."""
_MOST_SAVED_FRAMES, _SAVED_A_SECOND = 500, 10.0
"""For a burst, an allowance of more frames builds up at this rate."""


class Allowance:
    """Keeps features from holding up the other scores when frames come faster than the backbone runs."""

    def __init__(self) -> None:
        self._saved, self._at = float(_MOST_SAVED_FRAMES), time.monotonic()

    def passed_over(self, frames: Sequence[Frame]) -> Collection[int]:
        """The places of the frames that go without. The draw is by a hash of their place in the stream."""
        before, self._at = self._at, time.monotonic()
        self._saved = min(self._saved + _SAVED_A_SECOND * (self._at - before), _MOST_SAVED_FRAMES)
        extra = min(max(len(frames) - _FRAMES_A_BATCH, 0), int(self._saved))
        self._saved -= extra
        draws = [crc32(repr((frame.position, frame.item)).encode()) for frame in frames]
        return sorted(range(len(frames)), key=draws.__getitem__)[_FRAMES_A_BATCH + extra :]


class Shortfalls:
    """Reports the sources that are judged by pixels alone for want of a backbone, and keeps trying to get it."""

    def __init__(self, db: Database, scorers: Scorers, learn: LearnSettings) -> None:
        self._db, self._scorers, self._learn = db, scorers, learn
        self._reported: dict[str, str] | None = None
        self._tried_at = time.monotonic()

    def step(self) -> None:
        if retry := time.monotonic() - self._tried_at >= RETRY_SECONDS:
            self._tried_at = time.monotonic()
        unloaded = self._scorers.without_features(retry=retry)
        with self._db.read() as connection:
            watched = [each for each in sources.every(connection) if each.baselines and not each.retired]
            summaries = baselines.summaries(connection, [each.baselines[-1] for each in watched])
        reasons = {}
        for source in watched:
            summary = summaries.get(newest := source.baselines[-1], {})
            if newest in unloaded:
                reasons[source.name] = unloaded[newest]
            elif summary.get("without_features") and self._learn.of(source.name).features:
                reasons[source.name] = summary["without_features"]
                if retry:
                    self._relearn(source, summary["kind"])
        if reasons != self._reported:
            for name in reasons.keys() - (self._reported or {}).keys():
                log.warning("no pretrained features; going on with pixels", source=name, error=reasons[name])
            with self._db.write() as connection:
                metadata.put(connection, metadata.WITHOUT_FEATURES, reasons)
            self._reported = reasons

    def _relearn(self, source: Source, kind: Kind) -> None:
        with suppress(BaselineError):
            backbone.pin(KINDS[kind].backbone or "")
            with self._db.write() as connection:
                if not is_alerting(connection, source.name):
                    change(connection, source.id, lifecycle.relearn, source.version)


def is_alerting(connection: sa.Connection, source: str) -> bool:
    """If so, its frames must not become normal unless a person says that they are."""
    firing = alerts.listing(connection, state="firing", source=source)
    return any(each.alert.kind not in ("silent", "rejects") for each in firing)
