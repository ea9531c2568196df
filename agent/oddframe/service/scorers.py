"""Scorers for the baselines in the database."""

import threading
from contextlib import suppress
from weakref import WeakValueDictionary

import structlog

from oddframe.baselines.file import Baseline
from oddframe.baselines.lifecycle import FROM_FILES
from oddframe.baselines.scorer import Scorer
from oddframe.errors import BackboneError, BaselineError
from oddframe.store import baselines
from oddframe.store.database import Database
from oddframe.store.sources import Source
from oddframe_models.inference import why_no_gpu

log = structlog.get_logger()


class Scorers:
    """Sources that share a baseline share its scorer, which lives as long as one of them needs it."""

    def __init__(self, db: Database, device: str) -> None:
        self._db, self.device = db, device
        if device == "auto" and (reason := why_no_gpu()):
            log.warning("scoring on the CPU; set --device cpu if that is meant", reason=reason)
        self._loaded: WeakValueDictionary[str, Scorer] = WeakValueDictionary()
        self.lock = threading.RLock()
        """Held while a model runs: scorers share buffers on a GPU."""

    def get(self, digest: str) -> Scorer:
        with self.lock:
            if (scorer := self._loaded.get(digest)) is None:
                with self._db.read() as connection:
                    content = baselines.content(connection, digest)
                baseline = Baseline.from_bytes(content, f"the stored baseline {digest[:12]}")
                scorer = self._loaded[digest] = Scorer(baseline, self.device, make_do=True)
            return scorer

    def without_features(self, *, retry: bool) -> dict[str, str]:
        """By baseline, why its backbone is not loaded."""
        with self.lock:
            lacking = {digest: each for digest, each in self._loaded.items() if each.without_features}
        for scorer in lacking.values() if retry else ():
            with suppress(BackboneError):
                scorer.load_features()
        return {digest: each.without_features for digest, each in lacking.items() if each.without_features}

    def is_self_learnt(self, source: Source) -> bool:
        """A baseline from a file keeps its own surprise, and so does one of format 1."""
        if not source.baselines:
            return False
        with self._db.read() as connection:
            origin = baselines.history(connection, source.id)[source.version - 1].origin
        return origin not in FROM_FILES and self.get(source.baselines[-1]).baseline.format > 1

    def latest(self, source: Source) -> Baseline | None:
        """The newest baseline of the source's version, even after a reset, unless it no longer loads."""
        if not source.version:
            return None
        with self._db.read() as connection:
            digest = baselines.history(connection, source.id)[source.version - 1].baselines[-1]
        try:
            return self.get(digest).baseline
        except BaselineError as error:
            log.warning("the new baseline gets the default options", source=source.name, error=str(error))
            return None
