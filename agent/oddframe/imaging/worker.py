"""One process that prepares images, and the handle through which it is used and, if need be, killed."""

from __future__ import annotations

import contextlib
import logging
import os
import pickle
import signal
import socket
import threading
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from loky.backend import get_context

from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError, OddframeError
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.processes import begin_child
from oddframe.records import Payload

Job: TypeAlias = "tuple[Payload | Path, Preprocessing]"
Result: TypeAlias = Prepared | ImageError

_START_SECONDS = 120
_START_TRIES = 3
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
    # libjxl makes thousands of small allocations for a view, and glibc by default keeps seven of a size at hand.
    # It would also hand a frame's memory back to the system, and fault it in again for the next.
    "GLIBC_TUNABLES": f"glibc.malloc.tcache_count=4096:glibc.malloc.mmap_threshold={32 << 20}:"
    f"glibc.malloc.trim_threshold={64 << 20}:" + os.environ.get("GLIBC_TUNABLES", ""),
}
_HUNG_UP = (EOFError, OSError, pickle.UnpicklingError)


class WorkerLost(Exception):
    """The process died or hung. The text completes "the image ..."."""


class Worker:
    """Unlike multiprocessing's spawn, loky's does not import the caller's script, and with it torch."""

    def __init__(self, settings: ImageSettings) -> None:
        self._timeout = settings.timeout
        ours, theirs = socket.socketpair()
        self._channel = _Channel(ours)
        self._process = get_context("loky").Process(
            target=_serve, args=(theirs, os.getpid(), settings), env=_ENVIRONMENT, daemon=True
        )
        with theirs:
            self._process.start()

    @classmethod
    def ready(cls, settings: ImageSettings) -> Worker:
        """One that has finished its imports, so that a broken installation is never blamed on an image."""
        for _ in range(_START_TRIES):
            worker = cls(settings)
            try:
                worker.run([], _START_SECONDS)
            except WorkerLost:
                worker.close()
            else:
                return worker
        raise OddframeError("the processes that decode images do not start; their own errors are above")

    def run(self, jobs: Sequence[Job], seconds: float | None = None) -> list[Result]:
        seconds = seconds or self._timeout
        deadline = time.monotonic() + seconds
        # Killing it ends the wait, whether that is in the sending or in the receiving.
        timer = threading.Timer(seconds, self.kill)
        timer.start()
        try:
            self._channel.send(jobs)
            results: list[Result] = self._channel.receive()
        except _HUNG_UP as error:
            if time.monotonic() >= deadline:
                raise WorkerLost(f"took more than {seconds:g} s to decode (images.timeout)") from error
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
        self._channel.close()


class _Channel:
    """Pickles straight to and from a socket. A multiprocessing pipe would copy each image three more times."""

    def __init__(self, end: socket.socket) -> None:
        # Whatever default timeout the host program has set.
        end.setblocking(True)
        with end:
            self._stream = end.makefile("rwb")

    def send(self, value: object) -> None:
        pickle.dump(value, self._stream, pickle.HIGHEST_PROTOCOL)
        self._stream.flush()

    def receive(self) -> Any:
        return pickle.load(self._stream)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.close()


def _serve(end: socket.socket, parent: int, settings: ImageSettings) -> None:
    # The model's one thread goes first. On equal terms the workers finish early, and their cores then idle.
    begin_child(parent, niceness=5)
    # libpng remarks on every interlaced file, and Pillow on every damaged EXIF block.
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="PIL")

    from oddframe.imaging.prepare import prepare_all

    with contextlib.closing(_Channel(end)) as channel, contextlib.suppress(*_HUNG_UP):
        while True:
            channel.send(prepare_all(channel.receive(), settings))
