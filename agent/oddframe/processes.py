"""Child processes that do not outlive their parent."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil
from loky import ProcessPoolExecutor

_CHECK_SECONDS = 0.5


def _exit_with(parent: int) -> None:
    """End this process once that one has gone, even by kill -9."""

    def watch() -> None:
        if sys.platform == "win32":
            # There getppid goes on naming a parent that has died, or names a virtual environment's launcher.
            with suppress(psutil.NoSuchProcess):
                psutil.Process(parent).wait()
        else:
            while os.getppid() == parent:
                time.sleep(_CHECK_SECONDS)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def side_process(*, niceness: int = 0, idle_seconds: float | None = None) -> ProcessPoolExecutor:
    """For long work, which in a thread would hold the GIL and could take the whole process down."""
    arguments, one_thread = (os.getpid(), niceness), {"OMP_NUM_THREADS": "1"}
    return ProcessPoolExecutor(
        1, timeout=idle_seconds, initializer=begin_child, initargs=arguments, env=one_thread
    )


def begin_child(parent: int, niceness: int) -> None:
    _exit_with(parent)
    # A terminal or an init system signals the whole group, and the parent needs its children while it drains.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(niceness)
    elif niceness:
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
