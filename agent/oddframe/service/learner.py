"""Learns a baseline for each source that has collected enough frames, while the others are being scored."""

import threading
import time
from pathlib import Path

import structlog

from oddframe.baselines.stored import store_baseline
from oddframe.config.settings import Settings
from oddframe.errors import BaselineError, FitError, ImageError
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.records import Score
from oddframe.service.fit_process import FitProcess
from oddframe.service.pictures import Candidate, PictureKeeper
from oddframe.service.scorers import Scorers
from oddframe.store import baselines, frames, sources
from oddframe.store.database import Database, lock
from oddframe.store.samples import Samples
from oddframe.store.sources import Source

log = structlog.get_logger()

_LEASE = 15.0
_PAUSE_AFTER_FAILURE = 600.0
_CATCH_UP = 500


class Learner:
    def __init__(
        self,
        db: Database,
        samples: Samples,
        scorers: Scorers,
        pictures: PictureKeeper,
        settings: Settings,
        device: str,
        stopping: threading.Event,
    ) -> None:
        self._db, self._samples, self._scorers = db, samples, scorers
        self._settings, self._device, self._stopping = settings, device, stopping
        self._pictures, self._process = pictures, FitProcess()

    def step(self) -> bool:
        """Do what can be done now. Says whether anything is left, here or with another replica."""
        with self._db.read() as connection:
            counts = self._samples.counts(connection)
            waiting = (
                [source for source in sources.every(connection) if source.id in counts] if counts else []
            )
        for source in waiting:
            if not source.learning:
                self._catch_up(source)
                return True
        ready = [source for source in waiting if counts[source.id] >= self._settings.learn.frames]
        for source in ready:
            with self._db.write() as connection:
                mine = sources.lease_fit(connection, source.id, time.time(), _LEASE)
            if mine:
                self._learn(source)
                return True
        self.close()
        return any(source.problem is None for source in ready) and not self._stopping.wait(1)

    def close(self) -> None:
        self._process.close()

    def _learn(self, source: Source) -> None:
        learn, preprocessing = self._settings.learn, Preprocessing.of(self._settings.images, source.name)
        with self._db.write() as connection:
            rows = self._samples.oldest(connection, source.id, learn.frames)
            # Prepared under settings that have changed since.
            if stale := [
                row.frame_id for row in rows if row.preprocessing != preprocessing.model_dump_json()
            ]:
                self._samples.remove(connection, stale)
                sources.update(connection, source.id, fit_lease_until=None)
                return
        log.info("learning a baseline", source=source.name, frames=len(rows))
        used = [row.frame_id for row in rows]
        try:
            self._process.begin([row.content for row in rows], preprocessing, learn.time_budget, self._device)
            while (baseline := self._process.result(wait=1)) is None:
                stopping = self._stopping.is_set()
                with self._db.write() as connection:
                    sources.update(
                        connection, source.id, fit_lease_until=None if stopping else time.time() + _LEASE
                    )
                if stopping:
                    return
            with self._db.write() as connection:
                lock(connection, "rules")
                source = sources.named(connection, source.name)
                # Someone may have called the change off, or asked again, in the meantime.
                if source.learning and self._samples.oldest(connection, source.id, 1):
                    origin = "accepted" if source.baselines else "learnt"
                    besides = source.learning == "besides"
                    store_baseline(connection, baseline)
                    baselines.activate(
                        connection, source, baseline.hash, besides=besides, origin=origin, now=time.time()
                    )
                    self._samples.remove(connection, used)
                    log.info("baseline learnt", source=source.name, baseline=baseline.hash)
        except (FitError, BaselineError) as error:
            log.error("cannot learn a baseline; collecting new frames", source=source.name, error=str(error))
            with self._db.write() as connection:
                self._samples.remove(connection, used)
                retry_at = time.time() + _PAUSE_AFTER_FAILURE
                sources.update(connection, source.id, problem=str(error), fit_lease_until=retry_at)

    def _catch_up(self, source: Source) -> None:
        """Score the frames that came while the baseline was being learnt."""
        scorer = self._scorers.get(source.baselines[-1])
        preprocessing = scorer.baseline.preprocessing.model_dump_json()
        while not self._stopping.is_set():
            with self._db.read() as connection:
                rows = self._samples.oldest(connection, source.id, _CATCH_UP)
            if not rows:
                return
            usable = {
                row.frame_id: Prepared.from_bytes(row.content)
                for row in rows
                if row.preprocessing == preprocessing
            }
            with self._scorers.lock:
                scores = scorer.score(list(usable.values()))
            results: dict[int, Score | str] = {
                frame: str(score) if isinstance(score, ImageError) else score
                for frame, score in zip(usable, scores, strict=True)
            }
            with self._db.write() as connection:
                lock(connection, "rules")
                frames.settle(connection, results, time.time())
                self._samples.remove(connection, [row.frame_id for row in rows])
                places = frames.whereabouts(connection, list(usable))
            # The message is long gone, so a picture comes from the file or else from the scene view.
            self._pictures.consider(
                Candidate(
                    frame, source.id, event_time, score, usable[frame], scorer, Path(path) if path else None
                )
                for frame, (event_time, path) in places.items()
                if isinstance(score := results[frame], Score)
            )
