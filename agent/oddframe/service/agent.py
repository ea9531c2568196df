"""The agent's loop: poll, score, store, commit."""

import threading
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import replace

import torch

from oddframe.baselines.file import Baseline
from oddframe.config.settings import Settings
from oddframe.imaging.pool import Pool
from oddframe.inputs.envelope import Envelope
from oddframe.inputs.stream import Stream
from oddframe.service.features import Allowance
from oddframe.service.fine import Fine
from oddframe.service.jobs import Jobs, Reload
from oddframe.service.learner import Learner
from oddframe.service.live_sources import LiveSources
from oddframe.service.metrics import Metrics
from oddframe.service.pictures import PictureKeeper
from oddframe.service.pipeline import OpenBatch, Pipeline
from oddframe.service.rule_runner import RuleRunner
from oddframe.service.scorers import Scorers
from oddframe.store.database import Database
from oddframe.store.samples import Samples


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
        metrics: Metrics | None = None,
    ) -> None:
        metrics = metrics or Metrics()
        self._stopping = stopping = threading.Event()
        samples, scorers = Samples(in_memory=not settings.pictures.keep), Scorers(db, device)
        sources = LiveSources(db, samples, scorers, settings, baseline)
        with ExitStack() as resources:
            self._envelope = resources.enter_context(closing(Envelope(settings.envelope, settings.images)))
            pool = resources.enter_context(Pool(settings.images, workers))
            pool.start()
            rules = RuleRunner(db, settings)
            pictures = PictureKeeper(db, scorers, settings, rules.contenders)
            self._pictures = resources.enter_context(closing(pictures))
            learner = Learner(db, samples, scorers, self._pictures, settings.learn, stopping)
            learner.sweep()
            jobs = Jobs(db, rules, learner, metrics, settings, reload, stopping)
            self._jobs = resources.enter_context(closing(jobs))
            self._resources = resources.pop_all()
        fine = Fine(db, scorers, settings.pictures)
        self._pipeline = Pipeline(
            self._envelope, sources, pool, scorers, db, self._pictures, metrics, stopping, fine
        )
        # The pool has the other cores, and torch's threads would spin on them.
        torch.set_num_threads(max(1, pool.workers // 4))

    def stop(self) -> None:
        """Finish the batches that have been begun, and end. Safe in a signal handler."""
        self._stopping.set()

    def run(self, stream: Stream, *, until_idle: bool = False) -> None:
        # An input that ends is worked through in full: nobody waits for its latest frame.
        self._pipeline = replace(self._pipeline, allowance=None if until_idle else Allowance())
        with self._resources:
            self._jobs.start()
            drained = self._loop(stream, until_idle)
            stream.close()
            self._pipeline.sources.close()
            self._pictures.wait_for_digests()
            self._jobs.finish(stream if drained else None)
            self._pictures.consider((), last=True)

    def _loop(self, stream: Stream, until_idle: bool) -> bool:
        """Says whether it ended because the input did."""
        begun: deque[OpenBatch] = deque()
        drained = False
        while begun or not (drained or self._stopping.is_set()):
            batch = None
            if not (drained or self._stopping.is_set()):
                wait = 0 if begun else 0.5
                if self._pipeline.must_pause():
                    self._stopping.wait(wait)
                else:
                    batch = stream.take(wait, most=self._envelope.batch_limit)
            if batch:
                begun.append(self._pipeline.begin(batch))
                if drained := until_idle and any(mark.drained for mark in batch.marks):
                    self._jobs.leave_rules_to_finish()
            # With one batch ahead, the pool is busy while the model runs.
            if len(begun) > (1 if batch else 0):
                oldest = begun.popleft()
                self._pipeline.finish(oldest)
                stream.commit(oldest.batch)
        return drained
