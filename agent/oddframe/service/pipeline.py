"""Takes one micro-batch from messages to rows."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from oddframe.config.settings import Settings
from oddframe.errors import ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.recipe import Recipe
from oddframe.ingest.stream import Batch
from oddframe.records import Frame, Outcome, Progress
from oddframe.scoring.scorer import Scorer
from oddframe.service.gallery import Gallery, Sitter
from oddframe.service.roster import Lane, Roster
from oddframe.service.shelf import Shelf
from oddframe.store import feeds, frames, pictures
from oddframe.store.database import Database
from oddframe.store.samples import Samples


@dataclass(slots=True)
class _Task:
    """A frame that is being prepared once for each recipe that it is needed in. Nearly always that is one."""

    outcome: Outcome
    scorers: list[Scorer]
    sample: Recipe | None
    jobs: dict[Recipe, int]


@dataclass(slots=True)
class Flight:
    """A batch on its way."""

    batch: Batch
    names: dict[int, str]
    """Of its sources, by id."""
    outcomes: list[Outcome]
    tasks: list[_Task]
    prepared: Future[list[Prepared | ImageError]]
    samples: dict[int, tuple[Recipe, Prepared]] = field(default_factory=dict)
    """By the `id` of their outcomes."""


class Pipeline:
    def __init__(
        self, db: Database, samples: Samples, roster: Roster, shelf: Shelf, pool: Pool, settings: Settings
    ) -> None:
        self._db, self._samples, self._roster, self._shelf = db, samples, roster, shelf
        self._pool, self._settings = pool, settings
        self._gallery = Gallery(settings.images) if settings.pictures.keep else None

    def begin(self, batch: Batch, opened: Sequence[Frame]) -> Flight:
        """Hand the batch's images to the pool, which works on them while the model scores the batch before."""
        lanes = self._roster.lanes(dict.fromkeys(frame.source for frame in opened))
        outcomes, tasks, jobs = [], [], []
        for frame in opened:
            lane = lanes[frame.source]
            outcomes.append(outcome := Outcome(frame, lane.id, "warming"))
            if frame.image is None:
                outcome.status, outcome.error = "rejected", frame.error
            elif not lane.admits(frame.event_time):
                outcome.status = "skipped"
            else:
                tasks.append(task := self._task(outcome, lane, len(jobs)))
                jobs += [(frame.image, recipe) for recipe in task.jobs]
        names = {lane.id: lane.name for lane in lanes.values()}
        return Flight(batch, names, outcomes, tasks, self._pool.submit(jobs))

    def _task(self, outcome: Outcome, lane: Lane, first_job: int) -> _Task:
        sample = lane.recipe if lane.wants_sample(outcome.frame.event_time, self._settings) else None
        recipes = [scorer.baseline.recipe for scorer in lane.scorers]
        if sample or not recipes:
            recipes.append(lane.recipe)
        jobs = {recipe: job for job, recipe in enumerate(dict.fromkeys(recipes), first_job)}
        return _Task(outcome, lane.scorers, sample, jobs)

    def score(self, flight: Flight) -> None:
        """A frame of a source with several normals gets the score of the one that it fits best."""
        prepared = flight.prepared.result()
        groups: dict[Scorer, list[tuple[Outcome, Prepared]]] = defaultdict(list)
        for task in flight.tasks:
            views = {recipe: prepared[job] for recipe, job in task.jobs.items()}
            good = {recipe: view for recipe, view in views.items() if isinstance(view, Prepared)}
            if len(good) < len(views):
                task.outcome.status = "rejected"
                task.outcome.error = next(
                    str(view) for view in views.values() if isinstance(view, ImageError)
                )
                continue
            if task.sample:
                flight.samples[id(task.outcome)] = task.sample, good[task.sample]
            for scorer in task.scorers:
                groups[scorer].append((task.outcome, good[scorer.baseline.recipe]))
        sitters: dict[int, Sitter] = {}
        with self._shelf.lock:
            for scorer, group in groups.items():
                for (outcome, views_), score in zip(
                    group, scorer.score([view for _, view in group]), strict=True
                ):
                    if isinstance(score, ImageError):
                        if outcome.score is None:
                            outcome.status, outcome.error = "rejected", str(score)
                    elif outcome.score is None or score.surprise < outcome.score.surprise:
                        outcome.status, outcome.score, outcome.error = "scored", score, None
                        sitters[id(outcome)] = Sitter(outcome, score, views_, scorer)
            if self._gallery:
                self._gallery.portray([sitters[id(each)] for each in flight.outcomes if id(each) in sitters])

    def store(self, flight: Flight) -> list[Outcome]:
        """In one transaction. Returns the outcomes that are new, as opposed to replayed."""
        marks = flight.batch.marks
        progress: dict[str, Progress] = {}
        for feed in (feed for mark in marks for feed in mark.progress):
            known = progress.get(feed.name, feed)
            progress[feed.name] = Progress(
                feed.name, max(feed.reached, known.reached), max(feed.complete_until, known.complete_until)
            )
        with self._db.write() as connection:
            now = time.time()
            added = frames.add(connection, flight.outcomes, now)
            pictures.add(connection, added, now)
            self._samples.add(
                connection,
                [
                    {
                        "frame_id": frame_id,
                        "source_id": outcome.source_id,
                        "event_time": outcome.frame.event_time,
                        "recipe": sample[0].model_dump_json(),
                        "content": sample[1].to_bytes(),
                    }
                    for frame_id, outcome in added.items()
                    if (sample := flight.samples.get(id(outcome)))
                ],
            )
            files = [message.position for message in flight.batch.messages if message.position.partition < 0]
            feeds.record_files(connection, files, [path for mark in marks for path in mark.gone])
            feeds.record_gaps(connection, [gap for mark in marks for gap in mark.gaps], now)
            feeds.advance(connection, list(progress.values()), now)
        return list(added.values())
