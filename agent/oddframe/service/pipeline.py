"""Takes a micro-batch from messages to rows: open, prepare, score, store."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import structlog

from oddframe.baselines.scorer import score_each
from oddframe.errors import StoreError, StreamError
from oddframe.imaging.pool import Pool
from oddframe.imaging.worker import Result
from oddframe.inputs.envelope import Envelope
from oddframe.inputs.stream import Batch
from oddframe.service.live_sources import LiveSources
from oddframe.service.metrics import Metrics
from oddframe.service.pictures import PictureKeeper
from oddframe.service.scorers import Scorers
from oddframe.service.task import Task
from oddframe.store import frames, watermarks
from oddframe.store.database import Database
from oddframe.store.samples import Samples

log = structlog.get_logger()

T = TypeVar("T")
_LONGEST_PAUSE = 5.0


class OpenBatch(NamedTuple):
    batch: Batch
    names: dict[int, str]
    """Of its sources, by id."""
    tasks: list[Task]
    prepared: Future[list[Result]]


@dataclass(frozen=True)
class Pipeline:
    envelope: Envelope
    sources: LiveSources
    pool: Pool
    scorers: Scorers
    db: Database
    samples: Samples
    pictures: PictureKeeper
    metrics: Metrics
    stopping: threading.Event

    def begin(self, batch: Batch) -> OpenBatch:
        """Hand the batch's images to the pool, which works on them while the batch before is finished."""
        with self.metrics.stage("open").time():
            opened = self._patiently(lambda: self.envelope.open(batch.messages))
            sources = self._patiently(lambda: self.sources.named(dict.fromkeys(f.source for f in opened)))
            keys = {message.position: message.key for message in batch.messages}
            tasks = [Task.of(frame, sources[frame.source], keys[frame.position]) for frame in opened]
            prepared = self.pool.submit([job for task in tasks for job in task.jobs])
        return OpenBatch(batch, {source.id: source.name for source in sources.values()}, tasks, prepared)

    def finish(self, begun: OpenBatch) -> None:
        batch, names, tasks, prepared = begun
        with self.metrics.stage("prepare").time():
            results = iter(prepared.result())
            for task in tasks:
                task.take_views(results)
        with self.metrics.stage("model").time():
            self._score(tasks)
        with self.metrics.stage("store").time():
            added = self._patiently(lambda: self._store(batch, tasks))
        with self.metrics.stage("pictures").time():
            self.pictures.consider(filter(None, (task.candidate(frame) for frame, task in added.items())))
        self.metrics.stored(batch, list(added.values()), names)

    def _score(self, tasks: Sequence[Task]) -> None:
        turns = [(task, scorer) for task in tasks for scorer in task.scorers]
        with self.scorers.lock:
            scores = score_each(
                [(scorer, task.views[scorer.baseline.preprocessing]) for task, scorer in turns]
            )
        for (task, scorer), score in zip(turns, scores, strict=True):
            task.take_score(scorer, score)

    def _store(self, batch: Batch, tasks: Sequence[Task]) -> dict[int, Task]:
        """In one transaction. Returns, by id, the frames that are new as opposed to replayed."""
        files = [message.position for message in batch.messages if message.position.input == "file"]
        with self.db.write() as connection:
            now = time.time()
            added = frames.add(connection, tasks, now)
            self.samples.add(
                connection, [kept for frame, task in added.items() if (kept := task.sample(frame))]
            )
            watermarks.record_files(connection, files, [path for mark in batch.marks for path in mark.gone])
            watermarks.record_gaps(connection, [gap for mark in batch.marks for gap in mark.gaps], now)
            watermarks.advance(connection, [feed for mark in batch.marks for feed in mark.progress], now)
        return added

    def _patiently(self, step: Callable[[], T]) -> T:
        """Wait out a database or schema registry that fails. The stream's queue fills, and reading pauses."""
        pause = 0.25
        while True:
            try:
                return step()
            except (StoreError, StreamError) as error:
                log.error("cannot go on; trying again", error=str(error), retry_in=pause)
                if self.stopping.wait(pause):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE)
