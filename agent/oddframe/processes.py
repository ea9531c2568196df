"""Child processes that do not outlive their parent."""

import os
import threading
import time

from loky import ProcessPoolExecutor

_CHECK_SECONDS = 0.5


def exit_with(parent: int) -> None:
    """End this process once that one has gone, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_CHECK_SECONDS)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def side_process(*, niceness: int = 0, idle_seconds: float | None = None) -> ProcessPoolExecutor:
    """For long work, which in a thread would hold the GIL and could take the whole process down."""
    arguments, one_thread = (os.getpid(), niceness), {"OMP_NUM_THREADS": "1"}
    return ProcessPoolExecutor(
        1, timeout=idle_seconds, initializer=_begin, initargs=arguments, env=one_thread
    )


def _begin(parent: int, niceness: int) -> None:
    exit_with(parent)
    # In a group of its own, Ctrl-C does not reach it and print a traceback.
    os.setpgrp()
    os.nice(niceness)
