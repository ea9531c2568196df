"""The agent's loop: poll, score, store, commit."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TypeVar

import structlog
import torch

from oddframe.config.settings import Settings
from oddframe.errors import StoreError, StreamError
from oddframe.imaging.pool import Pool
from oddframe.ingest.envelope import Envelope
from oddframe.ingest.stream import Batch, Stream
from oddframe.records import Outcome
from oddframe.scoring.baseline import Baseline
from oddframe.service.gallery import Gallery
from oddframe.service.jobs import Jobs, Reload
from oddframe.service.judge import Judge
from oddframe.service.learner import Learner
from oddframe.service.pipeline import Flight, Pipeline
from oddframe.service.roster import Roster
from oddframe.service.shelf import Shelf
from oddframe.service.vitals import Vitals
from oddframe.store.database import Database
from oddframe.store.samples import Samples

log = structlog.get_logger()

T = TypeVar("T")
_LONGEST_PAUSE = 5.0


class Agent:
    """Runs once."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        *,
        baseline: Baseline | None = None,
        device: str = "auto",
        workers: int | None = None,
        reload: Reload | None = None,
        vitals: Vitals | None = None,
    ) -> None:
        self._vitals = vitals or Vitals()
        self._stopping = threading.Event()
        samples = Samples(in_memory=not settings.pictures.keep)
        shelf = Shelf(db, device)
        roster = Roster(db, samples, shelf, settings, baseline)
        self._gallery = Gallery(db, shelf, settings)
        learner = Learner(db, samples, shelf, self._gallery, settings, device, self._stopping)
        with ExitStack() as resources:
            self._envelope = resources.enter_context(closing(Envelope(settings.envelope, settings.images)))
            pool = resources.enter_context(Pool(settings.images, workers))
            pool.start()
            jobs = Jobs(
                db, Judge(db, samples, settings), learner, self._vitals, settings, reload, self._stopping
            )
            self._jobs = resources.enter_context(closing(jobs))
            self._resources = resources.pop_all()
        self._pipeline = Pipeline(db, samples, roster, shelf, pool, settings)
        # The pool has the other cores, and torch's threads would spin on them.
        torch.set_num_threads(max(1, pool.workers // 4))

    def stop(self) -> None:
        """Finish the batches that have been begun, and end. Safe in a signal handler."""
        self._stopping.set()

    def run(self, stream: Stream, *, until_idle: bool = False) -> None:
        with self._resources:
            self._jobs.start()
            drained = self._loop(stream, until_idle)
            stream.close()
            self._jobs.finish(input_ended=drained)
            self._gallery.consider((), last=True)

    def _loop(self, stream: Stream, until_idle: bool) -> bool:
        """Says whether it ended because the input did."""
        flights: deque[Flight] = deque()
        drained = False
        while flights or not (drained or self._stopping.is_set()):
            batch = None
            if not (drained or self._stopping.is_set()):
                batch = stream.take(wait=0 if flights else 0.5, most=self._envelope.batch_limit)
            if batch:
                flights.append(self._begin(batch))
                drained = until_idle and any(mark.drained for mark in batch.marks)
            # With one batch ahead, the pool is busy while the model runs.
            if len(flights) > (1 if batch else 0):
                flight = flights.popleft()
                self._finish(flight)
                stream.commit(flight.batch)
        return drained

    def _begin(self, batch: Batch) -> Flight:
        with self._vitals.stage("open").time():
            frames = self._patiently(lambda: self._envelope.open(batch.messages))
            return self._patiently(lambda: self._pipeline.begin(batch, frames))

    def _finish(self, flight: Flight) -> None:
        with self._vitals.stage("prepare").time():
            flight.prepared.result()
        with self._vitals.stage("model").time():
            self._pipeline.score(flight)
        with self._vitals.stage("store").time():
            added = self._patiently(lambda: self._pipeline.store(flight))
        with self._vitals.stage("pictures").time():
            self._gallery.consider(
                sitter for frame_id, task in added.items() if (sitter := task.sitter(frame_id))
            )
        self._report(flight, list(added.values()))

    def _report(self, flight: Flight, added: list[Outcome]) -> None:
        self._vitals.stored(flight.batch, added, flight.names)
        if rejects := [outcome for outcome in added if outcome.status == "rejected"]:
            log.warning(
                "rejected", frames=len(rejects), source=rejects[0].frame.source, error=rejects[0].error
            )
        for gap in (gap for mark in flight.batch.marks for gap in mark.gaps):
            log.error(
                "messages were deleted before they were read",
                feed=gap.feed,
                first=gap.first_offset,
                next=gap.next_offset,
            )

    def _patiently(self, step: Callable[[], T]) -> T:
        """Wait out a database or schema registry that fails. The stream's queue fills, and reading pauses."""
        pause = 0.25
        while True:
            try:
                return step()
            except (StoreError, StreamError) as error:
                log.error("cannot go on; trying again", error=str(error), retry_in=pause)
                if self._stopping.wait(pause):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE)
