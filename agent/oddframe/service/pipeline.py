"""Takes one micro-batch from frames to rows."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from oddframe.config.settings import Settings
from oddframe.errors import ImageError
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.recipe import Recipe
from oddframe.ingest.stream import Batch
from oddframe.records import Frame, Outcome, Score
from oddframe.scoring.scorer import Scorer, score_each
from oddframe.service.gallery import Sitter
from oddframe.service.roster import Lane, Roster
from oddframe.service.shelf import Shelf
from oddframe.store import feeds, frames
from oddframe.store.database import Database
from oddframe.store.samples import Sample, Samples


@dataclass(slots=True)
class Task(Outcome):
    """A frame on its way to a row. It is prepared once for each of `recipes`; nearly always that is one."""

    recipes: Sequence[Recipe] = ()
    scorers: Sequence[Scorer] = ()
    sampled: Recipe | None = None
    """Set if its views are to be kept for learning."""
    views: dict[Recipe, Prepared] = field(default_factory=dict)
    scorer: Scorer | None = None

    def take(self, scorer: Scorer, score: Score | ImageError) -> None:
        """Of a source's several normals, the one that the frame fits best counts."""
        if isinstance(score, Score) and (self.score is None or score.surprise < self.score.surprise):
            self.status, self.score, self.error, self.scorer = "scored", score, None, scorer
        elif self.score is None:
            self.status, self.error = "rejected", str(score)

    def sitter(self, frame_id: int) -> Sitter | None:
        if not (self.score and self.scorer):
            return None
        views = self.views[self.scorer.baseline.recipe]
        return Sitter(
            frame_id, self.source_id, self.frame.event_time, self.score, views, self.scorer, self.frame.image
        )


@dataclass(slots=True)
class Flight:
    """A batch on its way."""

    batch: Batch
    names: dict[int, str]
    """Of its sources, by id."""
    tasks: list[Task]
    prepared: Future[list[Prepared | ImageError]]


class Pipeline:
    def __init__(
        self, db: Database, samples: Samples, roster: Roster, shelf: Shelf, pool: Pool, settings: Settings
    ) -> None:
        self._db, self._samples, self._roster, self._shelf = db, samples, roster, shelf
        self._pool, self._settings = pool, settings

    def begin(self, batch: Batch, opened: Sequence[Frame]) -> Flight:
        """Hand the batch's images to the pool, which works on them while the model scores the batch before."""
        lanes = self._roster.lanes(dict.fromkeys(frame.source for frame in opened))
        tasks = [self._task(frame, lanes[frame.source]) for frame in opened]
        keys = {message.position: message.key for message in batch.messages}
        for task in tasks:
            task.scattered = keys[task.frame.position] != task.frame.source.encode()
        jobs = [
            (task.frame.image, recipe)
            for task in tasks
            if task.frame.image is not None
            for recipe in task.recipes
        ]
        return Flight(batch, {lane.id: lane.name for lane in lanes.values()}, tasks, self._pool.submit(jobs))

    def _task(self, frame: Frame, lane: Lane) -> Task:
        if frame.image is None:
            return Task(frame, lane.id, "rejected", error=frame.error)
        if not lane.admits(frame.event_time):
            return Task(frame, lane.id, "skipped")
        sampled = lane.recipe if lane.wants_sample(frame.event_time, self._settings) else None
        recipes = [scorer.baseline.recipe for scorer in lane.scorers]
        if sampled or not recipes:
            recipes.append(lane.recipe)
        return Task(
            frame,
            lane.id,
            "warming",
            recipes=list(dict.fromkeys(recipes)),
            scorers=lane.scorers,
            sampled=sampled,
        )

    def score(self, flight: Flight) -> None:
        results = iter(flight.prepared.result())
        for task in flight.tasks:
            for recipe, result in zip(task.recipes, results, strict=False):
                if isinstance(result, Prepared):
                    task.views[recipe] = result
                else:
                    task.status, task.error, task.scorers, task.sampled = "rejected", str(result), (), None
        turns = [(task, scorer) for task in flight.tasks for scorer in task.scorers]
        with self._shelf.lock:
            scores = score_each([(scorer, task.views[scorer.baseline.recipe]) for task, scorer in turns])
        for (task, scorer), score in zip(turns, scores, strict=True):
            task.take(scorer, score)

    def store(self, flight: Flight) -> dict[int, Task]:
        """In one transaction. Returns, by id, the frames that are new as opposed to replayed."""
        marks = flight.batch.marks
        files = [message.position for message in flight.batch.messages if message.position.partition < 0]
        with self._db.write() as connection:
            now = time.time()
            added = frames.add(connection, flight.tasks, now)
            samples = [
                Sample(
                    frame,
                    task.source_id,
                    task.frame.event_time,
                    recipe.model_dump_json(),
                    task.views[recipe].to_bytes(),
                )
                for frame, task in added.items()
                if (recipe := task.sampled)
            ]
            self._samples.add(connection, samples)
            feeds.record_files(connection, files, [path for mark in marks for path in mark.gone])
            feeds.record_gaps(connection, [gap for mark in marks for gap in mark.gaps], now)
            feeds.advance(connection, [feed for mark in marks for feed in mark.progress], now)
        return added
