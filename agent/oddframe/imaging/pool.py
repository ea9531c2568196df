"""Prepares images in worker processes, beside the model. No image can take down more than itself."""

from __future__ import annotations

import atexit
import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from queue import LifoQueue
from typing import Self

import numpy as np
from loky import cpu_count

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.worker import Job, Result, Worker, WorkerLost
from oddframe.records import Payload

# By default. Each takes 80 MB, and eight already feed more frames than one model on a CPU can score.
_MOST_WORKERS = 8
_CHUNK_IMAGES = 64
_CHUNK_BYTES = 4 * 2**20
# Batches that `map` keeps in flight for each worker, so that they go on while the caller runs the model.
_READ_AHEAD = 4


class Pool:
    """A worker starts when it is first needed. Each is driven by a thread, which sleeps while it works."""

    def __init__(self, settings: ImageSettings, workers: int | None = None) -> None:
        self.workers = workers or min(cpu_count(), _MOST_WORKERS)
        self._settings = settings
        self._threads = ThreadPoolExecutor(self.workers, "oddframe-pool")
        self._idle: LifoQueue[Worker | None] = LifoQueue()
        self._alive: set[Worker] = set()
        self._closed = False
        for _ in range(self.workers):
            self._idle.put(None)
        # multiprocessing's own exit hook sends SIGTERM, which workers ignore, and then waits for ever.
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start every worker now, in the background, so that no frame has to wait for one."""
        for _ in range(self.workers):
            self._threads.submit(self._prepare, [])

    def submit(self, jobs: Sequence[Job]) -> Future[list[Result]]:
        """A result for each job, in order. The future fails only if the pool closes or cannot start."""
        share = min(math.ceil(len(jobs) / self.workers), _CHUNK_IMAGES)
        return _joined([self._threads.submit(self._prepare, chunk) for chunk in _chunks(jobs, share)])

    def map(self, images: Iterable[Payload | Path], preprocessing: Preprocessing) -> Iterator[Result]:
        """In order, reading only a few chunks ahead."""
        pending: deque[Future[list[Result]]] = deque()
        try:
            for chunk in _chunks(((image, preprocessing) for image in images), _CHUNK_IMAGES // 2):
                pending.append(self._threads.submit(self._prepare, chunk))
                if len(pending) > _READ_AHEAD * self.workers:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Abandons what is still in flight."""
        self._closed = True
        atexit.unregister(self.close)
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._alive.copy():
            worker.kill()
        self._threads.shutdown()
        while self._alive:
            self._alive.pop().close()

    def _prepare(self, chunk: Sequence[Job]) -> list[Result]:
        try:
            return self._run(chunk)
        except WorkerLost:
            # The worker may have been killed from outside, so even a lone image gets a second try.
            return [self._alone(job) for job in chunk]

    def _alone(self, job: Job) -> Result:
        try:
            return self._run([job])[0]
        except WorkerLost as lost:
            return ImageError(f"the image {lost}")

    def _run(self, jobs: Sequence[Job]) -> list[Result]:
        worker = self._idle.get()
        try:
            if worker is None and not self._closed:
                worker = Worker.ready(self._settings)
                self._alive.add(worker)
            if worker is None or self._closed:
                raise CancelledError
            try:
                return worker.run(jobs)
            except WorkerLost:
                self._alive.discard(worker)
                worker.close()
                worker = None
                if self._closed:
                    raise CancelledError from None
                raise
        finally:
            self._idle.put(worker)


def _chunks(jobs: Iterable[Job], most: int) -> Iterator[list[Job]]:
    chunk: list[Job] = []
    size = 0
    for job in jobs:
        chunk.append(job)
        size += _bytes(job[0])
        if len(chunk) >= most or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _bytes(image: Payload | Path) -> int:
    if not isinstance(image, Path):
        return image.nbytes if isinstance(image, np.ndarray) else len(image)
    try:
        return image.stat().st_size
    except OSError:
        return 0


def _joined(parts: Sequence[Future[list[Result]]]) -> Future[list[Result]]:
    whole: Future[list[Result]] = Future()
    whole.set_running_or_notify_cancel()
    # Held for all but the last of the calls: one for each part, and one below in case there are none.
    early = threading.Semaphore(len(parts))

    def finish(_: object = None) -> None:
        if early.acquire(blocking=False):
            return
        try:
            whole.set_result([result for part in parts for result in part.result()])
        except Exception as error:
            whole.set_exception(error)

    for part in parts:
        part.add_done_callback(finish)
    finish()
    return whole
