"""One frame on its way to a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from oddframe.baselines.scorer import Scorer
from oddframe.errors import ImageError
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.worker import Job, Result
from oddframe.records import Frame, Outcome, Score
from oddframe.service.live_sources import LiveSource
from oddframe.service.pictures import Candidate
from oddframe.store.samples import Sample


@dataclass(slots=True)
class Task(Outcome):
    jobs: Sequence[Job] = ()
    """One for each preprocessing that the frame is needed in; nearly always that is one."""
    scorers: Sequence[Scorer] = ()
    sampled: Preprocessing | None = None
    """Set if its views are to be kept for learning."""
    views: dict[Preprocessing, Prepared] = field(default_factory=dict)
    scorer: Scorer | None = None

    @classmethod
    def of(cls, frame: Frame, source: LiveSource, key: bytes | None) -> Self:
        task = cls(frame, source.id, "warming", unkeyed=key != frame.source.encode())
        # Bad messages are thinned like the rest, or a cap would multiply their share and `rejects` would page.
        if not source.admits(frame.event_time):
            task.status, task.error = "skipped", frame.error
        elif frame.image is None:
            task.status, task.error = "rejected", frame.error
        else:
            task.scorers = source.scorers
            task.sampled = source.preprocessing if source.wants_sample(frame.event_time) else None
            wanted = [scorer.baseline.preprocessing for scorer in source.scorers]
            if task.sampled or not wanted:
                wanted.append(source.preprocessing)
            task.jobs = [(frame.image, preprocessing) for preprocessing in dict.fromkeys(wanted)]
        return task

    def take_views(self, results: Iterator[Result]) -> None:
        """The next result for each of its jobs."""
        for (_, preprocessing), result in zip(self.jobs, results, strict=False):
            if isinstance(result, Prepared):
                self.views[preprocessing] = result
            else:
                self.status, self.error, self.scorers, self.sampled = "rejected", str(result), (), None

    def take_score(self, scorer: Scorer, score: Score | ImageError) -> None:
        """Of a source's several normals, the one that the frame fits best counts."""
        if isinstance(score, Score) and (self.score is None or score.surprise < self.score.surprise):
            self.status, self.score, self.error, self.scorer = "scored", score, None, scorer
        elif self.score is None:
            self.status, self.error = "rejected", str(score)

    def sample(self, frame_id: int) -> Sample | None:
        if not self.sampled:
            return None
        preprocessing, views = self.sampled.model_dump_json(), self.views[self.sampled].to_bytes()
        return Sample(frame_id, self.source_id, self.frame.event_time, preprocessing, views)

    def candidate(self, frame_id: int) -> Candidate | None:
        if not (self.score and self.scorer):
            return None
        views = self.views[self.scorer.baseline.preprocessing]
        return Candidate(
            frame_id, self.source_id, self.frame.event_time, self.score, views, self.scorer, self.frame.image
        )
