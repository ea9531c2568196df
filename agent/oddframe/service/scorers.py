"""Scorers for the baselines in the database."""

import threading
from weakref import WeakValueDictionary

from oddframe.baselines.file import Baseline
from oddframe.baselines.scorer import Scorer
from oddframe.store import baselines
from oddframe.store.database import Database


class Scorers:
    """Sources that share a baseline share its scorer, which lives as long as one of them needs it."""

    def __init__(self, db: Database, device: str) -> None:
        self._db, self._device = db, device
        self._loaded: WeakValueDictionary[str, Scorer] = WeakValueDictionary()
        self.lock = threading.RLock()
        """Held while a model runs: scorers share buffers on a GPU."""

    def get(self, digest: str) -> Scorer:
        with self.lock:
            if (scorer := self._loaded.get(digest)) is None:
                with self._db.read() as connection:
                    content = baselines.content(connection, digest)
                baseline = Baseline.from_bytes(content, f"the stored baseline {digest[:12]}")
                scorer = self._loaded[digest] = Scorer(baseline, self._device)
            return scorer
