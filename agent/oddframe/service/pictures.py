"""Picks the frames that someone may look at, and keeps their thumbnails and heat maps.

Those are the frames that `top` could list: each episode's oddest, if that puts it among its source's oddest of
the last minutes. One calm frame an hour shows what is normal. Uploads and parts also get a fair sample.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import structlog

from oddframe.baselines.scorer import Scorer
from oddframe.config.settings import Settings
from oddframe.errors import ImageError, StoreError
from oddframe.imaging.prepare import prepare
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.thumbnail import thumbnail
from oddframe.imaging.views import resized
from oddframe.records import Observation, Payload, Picture, Score
from oddframe.rules.episodes import Episode, follow
from oddframe.rules.top_k import Contenders
from oddframe.service.picture_sample import PictureSample
from oddframe.service.scorers import Scorers
from oddframe.store import pictures
from oddframe.store.database import Database

log = structlog.get_logger()

_PERIOD = 600  # seconds
_PLACES = 24  # episodes of a period
_NORMAL_EVERY = 3600  # seconds
_NORMAL_UNDER = 0.7  # surprise
# A picture costs a second decode, so a calm episode's best frame waits this long for a better one.
_CALM_WAIT = 30.0
_MOST_BEHIND = 16
"""Batches whose pictures may wait to be drawn, each holding its frames in memory."""


class Candidate(NamedTuple):
    frame_id: int
    source_id: int
    event_time: float
    score: Score
    views: Prepared
    scorer: Scorer
    image: Payload | Path | None
    source: str
    arrived_at: float


@dataclass(slots=True)
class _Ranking:
    """The best episodes of one period by one score, and those of their frames that have no picture yet."""

    scores: dict[object, float] = field(default_factory=dict)
    undrawn: dict[object, Candidate] = field(default_factory=dict)
    lowest: float = float("-inf")

    def offer(self, episode: object, score: float, candidate: Candidate) -> None:
        if score <= self.scores.get(episode, self.lowest):
            return
        self.scores[episode], self.undrawn[episode] = score, candidate
        if len(self.scores) > _PLACES:
            last = min(self.scores, key=self.scores.__getitem__)
            self.lowest = self.scores.pop(last)
            self.undrawn.pop(last, None)


@dataclass(slots=True)
class _Shortlist:
    """One source."""

    episode: Episode | None = None
    period: int = 0
    rankings: tuple[_Ranking, _Ranking] = field(default_factory=lambda: (_Ranking(), _Ranking()))
    normal_at: dict[str, float] = field(default_factory=dict)

    def offer(self, candidate: Candidate) -> Iterator[tuple[Candidate, bool]]:
        """Yields what must be drawn at once, and whether as an example of the normal."""
        score, now = candidate.score, candidate.event_time
        if (period := int(now // _PERIOD)) > self.period:
            yield from ((due, False) for due in self.due(everything=True))
            self.period, self.rankings = period, (_Ranking(), _Ranking())
        self.episode = follow(self.episode, now, score, candidate.scorer.baseline.reference)
        # Copies of one upload take one place.
        episode = self.episode.started_at if self.episode else (score.digest,)
        self.rankings[0].offer(episode, score.surprise, candidate)
        self.rankings[1].offer(episode, score.scene.s, candidate)
        calm = score.surprise < _NORMAL_UNDER and not (self.episode and self.episode.odd)
        if calm and now - self.normal_at.get(score.baseline, 0) > _NORMAL_EVERY:
            self.normal_at[score.baseline] = now
            yield candidate, True

    def due(self, *, everything: bool) -> list[Candidate]:
        waiting = self.episode.started_at if self.episode and not (self.episode.odd or everything) else None
        return [
            ranking.undrawn.pop(episode)
            for ranking in self.rankings
            for episode in list(ranking.undrawn)
            if episode != waiting
        ]


class PictureKeeper:
    """Draws on a thread of its own: the pictures of 40 cameras come due together, and would hold up the frames."""

    def __init__(self, db: Database, scorers: Scorers, settings: Settings, contenders: Contenders) -> None:
        self._db, self._scorers, self._settings = db, scorers, settings
        self._shortlists: dict[int, _Shortlist] = defaultdict(_Shortlist)
        self._contenders = contenders
        self._sample = PictureSample(db)
        self._lock = threading.Lock()
        self._swept_at = time.monotonic()
        self._thread = ThreadPoolExecutor(1, "oddframe-pictures")
        self._drawing: deque[Future[None]] = deque()

    def consider(self, candidates: Iterable[Candidate], *, last: bool = False) -> None:
        """Each source's stored frames, in order. With `last`, every picture is kept by the time it returns."""
        if not self._settings.pictures.keep:
            return
        with self._lock:
            chosen = {}
            for candidate in candidates:
                independent = candidate.scorer.baseline.reference.independent
                if independent and self._sample.takes(candidate.source_id, candidate.event_time):
                    chosen[candidate.frame_id] = candidate, False
                if self._may_be_listed(candidate):
                    chosen[candidate.frame_id] = candidate, False
                for each, normal in self._shortlists[candidate.source_id].offer(candidate):
                    chosen[each.frame_id] = each, normal
            if sweep := last or time.monotonic() - self._swept_at > _CALM_WAIT:
                self._swept_at = time.monotonic()
            for shortlist in self._shortlists.values():
                chosen = {each.frame_id: (each, False) for each in shortlist.due(everything=sweep)} | chosen
            if chosen:
                self._drawing.append(self._thread.submit(self._keep, chosen.values()))
            while self._drawing and (last or self._drawing[0].done() or len(self._drawing) > _MOST_BEHIND):
                self._drawing.popleft().result()

    def wait_for_digests(self) -> None:
        """Until the pictures that have been chosen so far are kept, since a last digest may be sent at once."""
        if self._contenders.wanted:
            self._thread.submit(lambda: None).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _may_be_listed(self, candidate: Candidate) -> bool:
        """By a digest, whose windows and k are its own."""
        times = candidate.event_time, candidate.arrived_at
        frame = Observation(candidate.frame_id, *times, "scored", candidate.score)
        return self._contenders.admits(candidate.source, frame, candidate.scorer.baseline.reference)

    def _keep(self, chosen: Iterable[tuple[Candidate, bool]]) -> None:
        """Pictures are a courtesy: failing to keep one stops nothing."""
        drawn = [self._draw(candidate, normal) for candidate, normal in chosen]
        try:
            with self._db.write() as connection:
                pictures.add(connection, drawn, time.time())
        except StoreError as error:
            log.warning("cannot keep pictures", error=str(error))

    def _draw(self, candidate: Candidate, normal: bool) -> Picture:
        with self._scorers.lock:
            heat = candidate.scorer.heat([candidate.views])[0].tobytes()
        image = self._thumbnail(candidate)
        return Picture(
            candidate.frame_id,
            candidate.source_id,
            candidate.event_time,
            candidate.score.surprise,
            image,
            heat,
            normal,
        )

    def _thumbnail(self, candidate: Candidate) -> bytes:
        image, preprocessing, limits = (
            candidate.image,
            candidate.scorer.baseline.preprocessing,
            self._settings.images,
        )
        with suppress(ImageError):
            # A file may have been rewritten since it was scored.
            changed = (
                isinstance(image, Path)
                and prepare(image, preprocessing, limits).digest != candidate.views.digest
            )
            if image is not None and not changed:
                return thumbnail(image, limits, preprocessing.mask)
        return thumbnail(_best_view(candidate.views), limits)


def _best_view(views: Prepared) -> Payload:
    """For a frame whose image is gone. The large view is squeezed square, so it gets the frame's shape back."""
    if views.large is None:
        return views.scene
    scale = min(len(views.large) / max(views.width, views.height), 1)
    return resized(views.large, max(round(views.width * scale), 1), max(round(views.height * scale), 1))
