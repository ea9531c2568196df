"""Takes a micro-batch from messages to rows: open, prepare, score, check, store."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
import structlog
from numpy.typing import NDArray

from oddframe.baselines.scorer import Scorer, score_each
from oddframe.baselines.verdict import verdict
from oddframe.detectors.features.pinned import SIDE
from oddframe.detectors.surprise.camera import joined
from oddframe.detectors.threads import few_threads
from oddframe.errors import ImageError, StoreError, StreamError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.worker import Job, Result
from oddframe.inputs.envelope import Envelope
from oddframe.inputs.stream import Batch
from oddframe.records import Frame, Outcome, Score
from oddframe.service.cameras import Camera, Turn
from oddframe.service.features import Allowance
from oddframe.service.fine import Fine
from oddframe.service.live_sources import LiveSource, LiveSources
from oddframe.service.metrics import Metrics
from oddframe.service.pictures import Candidate, PictureKeeper
from oddframe.service.scorers import Scorers
from oddframe.store import frames, watermarks
from oddframe.store.database import Database
from oddframe.store.samples import Sample

log = structlog.get_logger()

T = TypeVar("T")
_LONGEST_PAUSE = 5.0
_NO_ATTEMPT = -1


@dataclass(slots=True)
class Task(Outcome):
    """One frame on its way to a row."""

    wanted: Sequence[Preprocessing] = ()
    """Each that the frame is needed in; nearly always that is one. A camera's look is taken in the first."""
    scorers: Sequence[Scorer] = ()
    sampled: Preprocessing | None = None
    """Set if its views are to be kept for learning."""
    attempt: int = 0
    views: dict[Preprocessing, Prepared] = field(default_factory=dict)
    scorer: Scorer | None = None
    camera: Camera | None = None
    turn: Turn | None = None
    self_learnt: bool = False
    source: LiveSource | None = None
    enlarge: bool = False
    """Whether its sample is to have a large view, in case the baseline that is learnt has pretrained features."""
    large: NDArray[np.uint8] | None = None
    passed_over: bool = False
    """Whether it is scored without pretrained features, for want of time."""
    example: bytes | None = None
    """What it would add to the reference if it were marked fine."""

    @classmethod
    def of(cls, frame: Frame, source: LiveSource, key: bytes | None) -> Self:
        task = cls(
            frame, source.stored.id, "warming", unkeyed=key != frame.source.encode(), attempt=source.attempt
        )
        # Bad messages are thinned like the rest, or a cap would multiply their share and `rejects` would page.
        if not source.admits(frame.event_time):
            task.status, task.error = "skipped", frame.error
        elif frame.image is None:
            task.status, task.error = "rejected", frame.error
        else:
            task.source, task.scorers = source, source.scorers
            task.sampled = source.preprocessing if source.wants_sample(frame.event_time) else None
            task.enlarge = bool(task.sampled and not task.sampled.large and source.wants_large)
            wanted = [scorer.baseline.preprocessing for scorer in source.scorers]
            if task.sampled or not wanted:
                wanted.append(source.preprocessing)
            task.wanted = list(dict.fromkeys(wanted))
            if camera := source.watched:
                task.camera, task.turn, task.self_learnt = camera, camera.plan(frame), source.self_learnt
        return task

    def jobs(self) -> Iterator[Job]:
        for place, how in enumerate(self.wanted):
            if self.enlarge and how == self.sampled:
                how = how.with_large(SIDE)
            elif self.passed_over:
                how = how.with_large(None)
            if self.frame.image is not None:
                yield (
                    self.frame.image,
                    how.with_look() if self.turn and self.turn.needs_look and not place else how,
                )

    def take_views(self, results: Iterator[Result]) -> None:
        """The next result for each of its jobs."""
        for preprocessing, result in zip(self.wanted, results, strict=False):
            if isinstance(result, Prepared):
                self.views[preprocessing] = result
                if self.enlarge and preprocessing == self.sampled:
                    self.large, result.large = result.large, None
            else:
                self.status, self.error, self.scorers, self.sampled = "rejected", str(result), (), None

    def take_score(self, scorer: Scorer, score: Score | ImageError) -> None:
        """Of a source's several normals, the one that the frame fits best counts."""
        if isinstance(score, Score) and (self.score is None or score.surprise < self.score.surprise):
            self.status, self.score, self.error, self.scorer = "scored", score, None, scorer
        elif self.score is None:
            self.status, self.error = "rejected", str(score)

    def check(self) -> None:
        """Show the frame to its source while that tells its kind, and to its camera's monitor."""
        camera, source = self.camera, self.source
        if not source or self.status == "rejected":
            return
        if not self.scorers:
            source.guess.add(self.views[self.wanted[0]], self.frame.event_time)
        if not (camera and self.turn and (self.scorers or source.watched)):
            return
        scored = (self.score, self.scorer) if self.score and self.scorer else None
        self.channels = camera.see(self.frame, self.turn, self.views[self.wanted[0]], self.wanted[0], scored)
        if self.score:
            score = joined(self.score, self.channels) if self.self_learnt else self.score
            self.score = replace(score, channels={**score.channels, **self.channels})
        if camera.bad_start:
            # No attempt learns from these. The first few are scored later, since they may be uploads after all.
            self.attempt, self.sampled = _NO_ATTEMPT, self.sampled if camera.is_new else None

    def judge(self) -> None:
        if self.score and self.scorer:
            self.reason = verdict(self.score, self.scorer.limits).reason
            self.episodic = not self.scorer.baseline.reference.independent

    def sample(self, frame_id: int) -> Sample | None:
        if not self.sampled:
            return None
        prepared = self.views[self.sampled]
        if self.large is not None and self.source and self.source.uses_features:
            prepared = replace(prepared, large=self.large)
        preprocessing, views = self.sampled.model_dump_json(), prepared.to_bytes()
        unscored, event_time = self.status == "warming", self.frame.event_time
        return Sample(frame_id, self.source_id, self.attempt, unscored, event_time, preprocessing, views)

    def candidate(self, frame_id: int) -> Candidate | None:
        if not (self.score and self.scorer):
            return None
        views = self.views[self.scorer.baseline.preprocessing]
        return Candidate(
            frame_id,
            self.source_id,
            self.frame.event_time,
            self.score,
            views,
            self.scorer,
            self.frame.image,
            self.frame.source,
            self.frame.arrived_at,
        )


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
    pictures: PictureKeeper
    metrics: Metrics
    stopping: threading.Event
    fine: Fine
    allowance: Allowance | None = None

    def must_pause(self) -> bool:
        """Whether the input has to wait for fits. If so, tell the probes and other replicas that this is no stall."""

        def ask() -> bool:
            if crowded := self.sources.crowded():
                with self.db.write() as connection:
                    watermarks.touch(connection, time.time())
            return crowded

        self.metrics.paused(paused := self._patiently(ask))
        return paused

    def begin(self, batch: Batch) -> OpenBatch:
        """Hand the batch's images to the pool, which works on them while the batch before is finished."""
        with self.metrics.stage("open").time():
            opened = self._patiently(lambda: self.envelope.open(batch.messages))
            sources = self._patiently(lambda: self.sources.of(opened))
            keys = {message.position: message.key for message in batch.messages}
            tasks = [Task.of(frame, sources[frame.source], keys[frame.position]) for frame in opened]
            self._ration_features(tasks)
            prepared = self.pool.submit([job for task in tasks for job in task.jobs()])
        return OpenBatch(
            batch, {each.stored.id: each.stored.name for each in sources.values()}, tasks, prepared
        )

    def _ration_features(self, tasks: Sequence[Task]) -> None:
        optional = [
            task
            for task in tasks
            if task.scorers
            and task.wanted[0].large
            and not (task.sampled or task.camera or any(scorer.needs_large for scorer in task.scorers))
        ]
        for place in self.allowance.passed_over([task.frame for task in optional]) if self.allowance else ():
            optional[place].passed_over = True

    def finish(self, begun: OpenBatch) -> None:
        batch, names, tasks, prepared = begun
        with self.metrics.stage("prepare").time():
            results = iter(prepared.result())
            for task in tasks:
                task.take_views(results)
        with self.metrics.stage("model").time():
            self._score(tasks)
        with self.metrics.stage("checks").time(), few_threads("local"):
            self._patiently(lambda: self.fine.refresh(tasks))
            for task in tasks:
                task.check()
                self.fine.check(task)
                task.judge()
        with self.metrics.stage("store").time():
            cameras = {task.camera for task in tasks if task.camera}
            added = self._patiently(lambda: self._store(batch, tasks, cameras))
            for camera in cameras:
                camera.saved()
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

    def _store(self, batch: Batch, tasks: Sequence[Task], cameras: set[Camera]) -> dict[int, Task]:
        """In one transaction. Returns, by id, the frames that are new as opposed to replayed."""
        with self.db.write(bulk=True) as connection:
            now = time.time()
            added = frames.add(connection, tasks, now)
            self.sources.keep(
                connection, [kept for frame, task in added.items() if (kept := task.sample(frame))]
            )
            ids = {id(task.frame): frame for frame, task in added.items()} if cameras else {}
            self.sources.save_cameras(connection, cameras, ids)
            self.fine.keep(connection, added, now)
            watermarks.record_files(connection, [file for mark in batch.marks for file in mark.files])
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
