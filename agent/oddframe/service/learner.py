"""Fits a baseline for each source that has collected enough frames, and then scores the frames that waited."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import structlog

from oddframe.baselines import lifecycle
from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.lifecycle import Life, StaleError
from oddframe.baselines.stored import change, store_baseline
from oddframe.config.service import LearnSettings
from oddframe.errors import ImageError, OddframeError
from oddframe.imaging.prepare import compress
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.inputs.stream import Stream
from oddframe.processes import side_process
from oddframe.records import Score
from oddframe.service.pictures import Candidate, PictureKeeper
from oddframe.service.scorers import Scorers
from oddframe.store import frames, samples, sources
from oddframe.store.database import Database, lock
from oddframe.store.samples import Sample, Samples
from oddframe.store.sources import Source

log = structlog.get_logger()

_P = ParamSpec("_P")
_FRAMES_AT_ONCE = 500


def has_enough(source: Source, collected: int, learn: LearnSettings, *, input_ended: bool = False) -> bool:
    """Once the input has ended, a source whose frames would go unscored makes do with fewer."""
    hurried = input_ended and not source.baselines and not learn.over
    return source.phase == "collecting" and collected >= (MIN_IMAGES if hurried else learn.frames)


def fit_samples(rows: list[Sample], options: dict[str, Any]) -> bytes:
    """Runs in a process of its own."""
    from oddframe.baselines.fitting.frames import fit

    preprocessing = Preprocessing.model_validate_json(rows[0].preprocessing)
    prepared = [Prepared.from_bytes(row.content) for row in rows]
    # The codecs may have been upgraded since the frames were stored.
    compress([(frame, preprocessing) for frame in prepared])
    return fit(prepared, preprocessing, **options).to_bytes()


class Learner:
    def __init__(
        self,
        db: Database,
        kept: Samples,
        scorers: Scorers,
        pictures: PictureKeeper,
        learn: LearnSettings,
        stopping: threading.Event,
    ) -> None:
        self._db, self._samples, self._scorers, self._pictures = db, kept, scorers, pictures
        self._learn, self._stopping = learn, stopping
        self._process: Any = None
        self._one_at_a_time = threading.Lock()

    def step(self, ended: Stream | None = None) -> bool:
        """Do what can be done now. Says whether anything is left, here or with another replica."""
        with self._one_at_a_time, suppress(StaleError):
            if self._stopping.is_set() or not self._work(ended):
                self.close()
                with self._db.read() as connection:
                    if not samples.held(connection) and not any(
                        source.phase == "fitting" for source in sources.every(connection)
                    ):
                        return False
                return not self._stopping.wait(1)
        return True

    def sweep(self, *, leaving: bool = False) -> None:
        with self._db.write() as connection:
            self._samples.sweep(connection, time.time(), leaving=leaving)

    def close(self) -> None:
        if self._process:
            self._process.shutdown(kill_workers=True)
            self._process = None

    def _work(self, ended: Stream | None) -> bool:
        with self._db.read() as connection:
            everyone, tallies = sources.every(connection), samples.tallies(connection)
            # Another agent's input may go on.
            last = {s.id for s in everyone if ended and ended.covers(sources.last_origin(connection, s.id))}
        holder, now = self._samples.holder, time.time()
        # Scoring comes first, and then the fit that most frames wait for: that ends a pause of the input soonest.
        for source in sorted(everyone, key=lambda s: (not s.baselines, -tallies[s.id].unscored[holder])):
            tally, free = tallies[source.id], (source.wait_until or 0) <= now
            if source.baselines and tally.unscored[holder]:
                self._catch_up(source)
            elif source.phase == "failed" and free:
                self._change(source, lifecycle.retry)
            elif has_enough(source, tally.collected, self._learn, input_ended=source.id in last):
                self._change(source, lifecycle.queue)
            elif source.phase == "fitting" and free and tally.usable[holder] == tally.collected:
                self._fit(source)
            else:
                continue
            return True
        return False

    def _change(
        self,
        source: Source,
        step: Callable[Concatenate[Life, int, _P], Life],
        *arguments: _P.args,
        **named: _P.kwargs,
    ) -> None:
        """Takes a step of the attempt that `source` was at when it was read, or raises StaleError."""
        with self._db.write() as connection:
            change(connection, source.id, step, source.attempt, *arguments, **named)

    def _fit(self, source: Source) -> None:
        with self._db.write() as connection:
            change(connection, source.id, lifecycle.claim, source.attempt, time.time())
            outdated = samples.drop_outdated(connection, source.id)
            rows = self._samples.oldest(connection, source.id, self._learn.frames, source.attempt)
            if outdated or len(rows) < MIN_IMAGES:
                change(connection, source.id, lifecycle.release, source.attempt, enough=False)
                return
        log.info("learning a baseline", source=source.name, frames=len(rows))
        if isinstance(baseline := self._fitted(source, rows), Baseline):
            with self._db.write() as connection:
                change(connection, source.id, lifecycle.succeed, source.attempt, baseline.hash)
                store_baseline(connection, baseline)
                frames.mark_collected(connection, [row.frame_id for row in rows if row.unscored])
            log.info("baseline learnt", source=source.name, baseline=baseline.hash)
        elif baseline is None:
            self._change(source, lifecycle.release)
        else:
            log.error("cannot learn a baseline; will try new frames", source=source.name, error=baseline)
            self._change(source, lifecycle.fail, baseline, time.time())

    def _fitted(self, source: Source, rows: list[Sample]) -> Baseline | str | None:
        """The baseline, or why there is none, or None if the agent is stopping."""
        options = {"time_budget": self._learn.time_budget, "device": self._scorers.device}
        self._process = self._process or side_process()
        fitting = self._process.submit(fit_samples, rows, options | self._options(source))
        try:
            while not self._stopping.is_set():
                try:
                    return Baseline.from_bytes(fitting.result(timeout=1))
                except TimeoutError:
                    self._change(source, lifecycle.claim, time.time(), renew=True)
                except OddframeError as error:
                    return str(error)
                except Exception as error:
                    self.close()
                    return (
                        f"the process that was fitting crashed or ran out of memory ({type(error).__name__})"
                    )
            return None
        finally:
            if not fitting.done():
                self.close()

    def _options(self, source: Source) -> dict[str, Any]:
        """A new baseline is made as the one before it was."""
        if not (earlier := self._scorers.latest(source)):
            return {}
        summary, backbone = earlier.summary, earlier.manifest.backbone
        semantic = backbone and backbone.name
        return {"model": summary.model, "preset": summary.preset, "seed": summary.seed, "semantic": semantic}

    def _catch_up(self, source: Source) -> None:
        scorer = self._scorers.get(source.baselines[-1])
        preprocessing = scorer.baseline.preprocessing.model_dump_json()
        with self._db.read() as connection:
            rows = self._samples.oldest(connection, source.id, _FRAMES_AT_ONCE)
        usable = {
            row.frame_id: Prepared.from_bytes(row.content)
            for row in rows
            if row.preprocessing == preprocessing
        }
        if lost := len(rows) - len(usable):
            log.warning("frames prepared for another baseline stay unscored", source=source.name, frames=lost)
        with self._scorers.lock:
            scores = scorer.score(list(usable.values()))
        results: dict[int, Score | str] = {
            frame: str(score) if isinstance(score, ImageError) else score
            for frame, score in zip(usable, scores, strict=True)
        }
        with self._db.write() as connection:
            lock(connection, "rules")
            lock(connection, "sources")
            if sources.numbered(connection, source.id).baselines != source.baselines:
                return
            frames.settle(connection, results, time.time())
            samples.remove(connection, [row.frame_id for row in rows])
            places = frames.whereabouts(connection, list(usable))
        # The message is long gone, so a picture comes from the file or else from the scene view.
        self._pictures.consider(
            Candidate(
                frame, source.id, event_time, score, usable[frame], scorer, Path(path) if path else None
            )
            for frame, (event_time, path) in places.items()
            if isinstance(score := results[frame], Score)
        )
