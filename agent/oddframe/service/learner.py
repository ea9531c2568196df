"""Fits a baseline for each source that has collected enough frames, and then scores the frames that waited."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import structlog

from oddframe.baselines import lifecycle
from oddframe.baselines.file import MIN_IMAGES, Baseline
from oddframe.baselines.kind import kind_of
from oddframe.baselines.lifecycle import Life, StaleError
from oddframe.baselines.stored import change, store_baseline
from oddframe.baselines.verdict import verdict
from oddframe.config.service import LearnSettings, SourceLearning
from oddframe.detectors.camera.causes import FAULTY
from oddframe.detectors.camera.memory import DAY, MOST_LOOKS
from oddframe.detectors.surprise.camera import joined
from oddframe.errors import ImageError, OddframeError
from oddframe.imaging.pixels import is_large
from oddframe.imaging.prepare import compress
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.inputs.stream import Stream
from oddframe.kinds import Kind
from oddframe.processes import side_process
from oddframe.records import Score
from oddframe.service.cameras import SLOW_SECONDS
from oddframe.service.features import Shortfalls, is_alerting
from oddframe.service.pictures import Candidate, PictureKeeper
from oddframe.service.scorers import Scorers
from oddframe.store import frames, looks, samples, sources
from oddframe.store.database import Database, lock
from oddframe.store.looks import Growth
from oddframe.store.samples import Sample, Samples, Tally
from oddframe.store.sources import Source

log = structlog.get_logger()

_P = ParamSpec("_P")
_FRAMES_AT_ONCE = 500
_FRAMES_A_TURN = 50
"""With the model, which the live frames wait for."""
_NEW_LOOKS = 16
_LONGEST_REFIT_WAIT_SECONDS = 14 * DAY
"""The wait between refits starts at a day, and doubles up to this."""
_GROWTH_EVERY_SECONDS = 20.0


def has_enough(
    source: Source, collected: int, learn: SourceLearning, *, input_ended: bool = False, slow: bool = False
) -> bool:
    """A slow camera makes do with fewer, and so does a source whose input has ended with its frames unscored."""
    hurried = (slow or (input_ended and not source.baselines)) and not learn.over
    return source.phase == "collecting" and collected >= (MIN_IMAGES if hurried else learn.frames)


def has_outgrown(growth: Growth) -> bool:
    """Whether a camera has shown enough new looks for its model to be refitted."""
    fitted_until = growth.last_fitted or growth.first
    wait = min(max(fitted_until - growth.first, DAY), _LONGEST_REFIT_WAIT_SECONDS)
    return growth.looks >= MIN_IMAGES and growth.new >= _NEW_LOOKS and growth.last - fitted_until >= wait


def fit_samples(rows: list[Sample], options: dict[str, Any]) -> bytes:
    """Runs in a process of its own."""
    from oddframe.baselines.fitting.frames import fit

    preprocessing = Preprocessing.model_validate_json(rows[0].preprocessing)
    prepared = [Prepared.from_bytes(row.content) for row in rows]
    # The codecs may have been upgraded since the frames were stored.
    compress([(frame, preprocessing) for frame in prepared])
    options["kind"] = options["kind"] or kind_of(prepared, [row.event_time for row in rows])
    return fit(prepared, preprocessing, **options).to_bytes()


def _views_for(wanted: Preprocessing, row: Sample) -> Prepared | None:
    """None if the frame was prepared so differently that the baseline cannot score it."""
    own, views = Preprocessing.model_validate_json(row.preprocessing), Prepared.from_bytes(row.content)
    if own.as_thrifty_as(wanted).with_large(wanted.large).model_dump() != wanted.model_dump():
        return None
    if own.halve != wanted.halve and is_large(views.width, views.height):
        return None
    if own.not_on_detail != wanted.not_on_detail and views.detail is not None:
        compress([(views, wanted)])
    return views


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
        self._grown_at, self._shortfalls = 0.0, Shortfalls(db, scorers, learn)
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
            elif has_enough(
                source, tally.collected, self._learn.of(source.name), input_ended=source.id in last
            ):
                self._change(source, lifecycle.queue)
            elif source.phase == "fitting" and free and tally.usable[holder] == tally.collected:
                self._fit(source)
            else:
                continue
            return True
        return self._begin_refit(everyone, tallies, at_once=ended is not None)

    def _begin_refit(self, everyone: list[Source], tallies: Mapping[int, Tally], *, at_once: bool) -> bool:
        if time.monotonic() - self._grown_at < _GROWTH_EVERY_SECONDS and not at_once:
            return False
        self._shortfalls.step()
        with self._db.read() as connection:
            growth = looks.growth(connection)
        for source in everyone:
            if (
                source.id in growth
                and has_outgrown(growth[source.id])
                and not tallies[source.id].unscored.total()
            ):
                with suppress(StaleError), self._db.write() as connection:
                    attempt = change(connection, source.id, lifecycle.refit, source.version).attempt
                    rows = looks.take_for_fit(connection, looks.Key(source.id, source.memory))
                    self._samples.add(
                        connection, [Sample(row[0], source.id, attempt, False, *row[1:]) for row in rows]
                    )
                    return True
        self._grown_at = time.monotonic()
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
        learn, earlier = self._learn.of(source.name), self._scorers.latest(source)
        unasked = source.origin == lifecycle.REFITTED
        from_looks = unasked and not (earlier and earlier.summary.independent)
        with self._db.write() as connection:
            change(connection, source.id, lifecycle.claim, source.attempt, time.time())
            outdated = samples.drop_outdated(connection, source.id) and not from_looks
            doubtful = unasked and not from_looks and is_alerting(connection, source.name)
            rows = self._samples.oldest(
                connection, source.id, MOST_LOOKS if from_looks else learn.frames, source.attempt
            )
            checked = frames.channels(connection, [row.frame_id for row in rows])
            monitor = looks.state(connection, looks.Key(source.id, source.memory))
            if outdated or doubtful or len(rows) < MIN_IMAGES:
                change(connection, source.id, lifecycle.release, source.attempt, enough=False)
                return
        log.info("learning a baseline", source=source.name, frames=len(rows))
        healthy = [row for row in rows if checked.get(row.frame_id, {}).get("fault", 0) < FAULTY]
        # A monitor that has found one view for so long knows better than the few frames that are learnt from.
        watched = monitor and monitor.fixed_view and "frozen" in checked.get(rows[-1].frame_id, {})
        slow = watched and rows[-1].event_time - rows[0].event_time >= SLOW_SECONDS / 2
        kind: Kind | None = learn.kind or ("camera" if from_looks or slow else None)
        kind = earlier.summary.kind if unasked and earlier else kind
        if isinstance(
            baseline := self._fitted(source, healthy if len(healthy) >= MIN_IMAGES else rows, kind), Baseline
        ):
            with self._db.write() as connection:
                change(connection, source.id, lifecycle.succeed, source.attempt, baseline.hash)
                store_baseline(connection, baseline)
                frames.mark_collected(connection, [row.frame_id for row in rows if row.unscored])
            log.info(
                "baseline learnt", source=source.name, kind=baseline.summary.kind, baseline=baseline.hash
            )
            self._shortfalls.step()
        elif baseline is None:
            self._change(source, lifecycle.release)
        else:
            log.error("cannot learn a baseline; will try new frames", source=source.name, error=baseline)
            self._change(source, lifecycle.fail, baseline, time.time())

    def _fitted(self, source: Source, rows: list[Sample], kind: Kind | None) -> Baseline | str | None:
        """The baseline, or why there is none, or None if the agent is stopping."""
        learn, device = self._learn.of(source.name), self._scorers.device
        options = {
            "time_budget": learn.time_budget,
            "features": learn.features,
            "device": device,
            "kind": kind,
            # A site's cameras all come due together, and their frames wait to be scored.
            "brief": not source.baselines,
        }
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
        summary, semantic = earlier.summary, earlier.chosen_backbone
        return {"model": summary.model, "preset": summary.preset, "seed": summary.seed, "semantic": semantic}

    def _catch_up(self, source: Source) -> None:
        scorer = self._scorers.get(source.baselines[-1])
        wanted = scorer.baseline.preprocessing
        with self._db.read() as connection:
            rows = self._samples.oldest(connection, source.id, _FRAMES_AT_ONCE)
        stored = ((row.frame_id, _views_for(wanted, row)) for row in rows)
        usable = {
            frame: views
            for frame, views in stored
            if views and (views.large is not None or not scorer.needs_large)
        }
        if lost := len(rows) - len(usable):
            log.warning("frames prepared for another baseline stay unscored", source=source.name, frames=lost)
        waiting, scores = list(usable.values()), []
        turn = _FRAMES_A_TURN if wanted.large else _FRAMES_AT_ONCE
        for start in range(0, len(waiting), turn):
            with self._scorers.lock:
                scores += scorer.score(waiting[start : start + turn])
        results: dict[int, Score | str] = {
            frame: str(score) if isinstance(score, ImageError) else score
            for frame, score in zip(usable, scores, strict=True)
        }
        with self._db.read() as connection:
            places, checked = (
                frames.whereabouts(connection, list(usable)),
                frames.channels(connection, list(usable)),
            )
        self_learnt = self._scorers.is_self_learnt(source) and not scorer.baseline.reference.independent
        for frame, own in checked.items():
            if isinstance(score := results[frame], Score):
                score = joined(score, own) if self_learnt else score
                results[frame] = replace(score, channels={**score.channels, **own})
        reasons = {
            frame: verdict(score, scorer.limits).reason
            for frame, score in results.items()
            if isinstance(score, Score)
        }
        with self._db.write() as connection:
            lock(connection, "rules")
            lock(connection, "sources")
            if sources.numbered(connection, source.id).baselines != source.baselines:
                return
            episodic = not scorer.baseline.reference.independent
            frames.settle(connection, results, time.time(), reasons=reasons, episodic=episodic)
            samples.remove(connection, [row.frame_id for row in rows])
        # The message is long gone, so a picture comes from the file or else from the scene view.
        self._pictures.consider(
            Candidate(
                frame,
                source.id,
                event_time,
                score,
                usable[frame],
                scorer,
                Path(path) if path else None,
                source.name,
                arrived_at=event_time,
            )
            for frame, (event_time, path) in places.items()
            if isinstance(score := results[frame], Score)
        )
        self._pictures.wait_for_digests()
