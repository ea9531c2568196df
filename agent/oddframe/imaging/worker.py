"""One process that prepares images, and the handle through which it is used and, if need be, killed."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeAlias

from loky.backend import get_context

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError, OddframeError
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.recipe import Recipe
from oddframe.records import Payload

Job: TypeAlias = "tuple[Payload | Path, Recipe]"
Result: TypeAlias = Prepared | ImageError

_START_SECONDS = 120
_START_TRIES = 3
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Otherwise glibc returns the codecs' buffers to the kernel after each image, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}


class WorkerLost(Exception):
    """The process died or hung. The text completes "the image ..."."""


class Worker:
    """Unlike multiprocessing's spawn, loky's does not import the caller's script, and with it torch."""

    def __init__(self, settings: ImageSettings) -> None:
        self._timeout = settings.timeout
        context = get_context("loky")
        self._pipe, pipe = context.Pipe()
        lifeline, self._lifeline = context.Pipe(duplex=False)
        self._process = context.Process(
            target=_serve, args=(pipe, lifeline, settings), env=_ENVIRONMENT, daemon=True
        )
        with pipe, lifeline:
            self._process.start()

    @classmethod
    def ready(cls, settings: ImageSettings) -> Worker:
        """One that has finished its imports, so that a broken installation is never blamed on an image."""
        for _ in range(_START_TRIES):
            worker = cls(settings)
            with contextlib.suppress(EOFError, OSError):
                if worker._pipe.poll(_START_SECONDS) and worker._pipe.recv():
                    return worker
            worker.close()
        raise OddframeError("the processes that decode images do not start; their own errors are above")

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        # A timer, since a stopped process would block the send as well as the answer.
        timer = threading.Timer(self._timeout, self.kill)
        deadline = time.monotonic() + self._timeout
        timer.start()
        try:
            self._pipe.send(jobs)
            results: list[Result] = self._pipe.recv()
        except (EOFError, OSError) as error:
            if time.monotonic() >= deadline:
                raise WorkerLost(f"took more than {self._timeout:g} s to decode (images.timeout)") from error
            raise WorkerLost("crashed the decoder, or used up its memory") from error
        finally:
            timer.cancel()
        return results

    def kill(self) -> None:
        """Safe from any thread. SIGTERM would be ignored."""
        if self._process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()
        self._lifeline.close()


def _serve(pipe: Connection, lifeline: Connection, settings: ImageSettings) -> None:
    # A terminal or an init system signals the whole group, and the parent needs its workers to drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()

    # libpng remarks on every interlaced file.
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)

    from oddframe.imaging.prepare import prepare_all

    with contextlib.suppress(EOFError, OSError):
        pipe.send(True)
        while True:
            pipe.send(prepare_all(pipe.recv(), settings))


def _exit_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent on the lifeline: it wakes when the parent's end closes, even after kill -9."""
    lifeline.poll(None)
    os._exit(0)
