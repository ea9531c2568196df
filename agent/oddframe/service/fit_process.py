"""Fits in a process of its own, so that training neither holds the agent's GIL nor takes it down."""

import os
from concurrent.futures import BrokenExecutor, Future

from loky import ProcessPoolExecutor

from oddframe.baselines.file import Baseline
from oddframe.errors import FitError
from oddframe.imaging.prepare import compress
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing

# A worker that its agent has left behind ends after this long.
_IDLE_SECONDS = 10


class FitProcess:
    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    def begin(
        self, frames: list[bytes], preprocessing: Preprocessing, time_budget: float, device: str
    ) -> None:
        self._executor = self._executor or ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=os.setsid, env={"OMP_NUM_THREADS": "1"}
        )
        self._fitted: Future[bytes] = self._executor.submit(_fit, frames, preprocessing, time_budget, device)

    def result(self, wait: float) -> Baseline | None:
        try:
            return Baseline.from_bytes(self._fitted.result(wait))
        except TimeoutError:
            return None
        except BrokenExecutor as error:
            self.close()
            raise FitError("the process that was fitting died, perhaps for lack of memory") from error

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _fit(frames: list[bytes], preprocessing: Preprocessing, time_budget: float, device: str) -> bytes:
    from oddframe.baselines.fitting.frames import fit

    prepared = list(map(Prepared.from_bytes, frames))
    # The codecs may have been upgraded since the frames were stored.
    compress([(frame, preprocessing) for frame in prepared])
    return fit(prepared, preprocessing, time_budget=time_budget, device=device).to_bytes()
