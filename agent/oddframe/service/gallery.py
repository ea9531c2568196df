"""Picks the frames that someone may look at, and keeps their thumbnails and heat maps.

Those are the frames that `top` could list: each episode's oddest, if that puts it among its source's oddest of
the last minutes. One calm frame an hour shows what is normal.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import structlog

from oddframe.config.settings import Settings
from oddframe.errors import ImageError, StoreError
from oddframe.imaging.prepare import prepare
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.thumbnail import thumbnail
from oddframe.records import Payload, Picture, Score
from oddframe.rules.episodes import Episode, follow
from oddframe.scoring.scorer import Scorer
from oddframe.service.shelf import Shelf
from oddframe.store import pictures
from oddframe.store.database import Database

log = structlog.get_logger()

_PERIOD = 600
_PLACES = 24
_NORMAL_EVERY = 3600
_NORMAL_UNDER = 0.7
# A picture costs a second decode, so a calm episode's best frame waits this long for a better one.
_CALM_WAIT = 30.0


class Sitter(NamedTuple):
    frame_id: int
    source_id: int
    event_time: float
    score: Score
    views: Prepared
    scorer: Scorer
    image: Payload | Path | None


@dataclass(slots=True)
class _Ranking:
    """The best episodes of one period by one score, and those of their frames that have no picture yet."""

    scores: dict[object, float] = field(default_factory=dict)
    undrawn: dict[object, Sitter] = field(default_factory=dict)
    lowest: float = float("-inf")

    def offer(self, episode: object, score: float, sitter: Sitter) -> None:
        if score <= self.scores.get(episode, self.lowest):
            return
        self.scores[episode], self.undrawn[episode] = score, sitter
        if len(self.scores) > _PLACES:
            last = min(self.scores, key=self.scores.__getitem__)
            self.lowest = self.scores.pop(last)
            self.undrawn.pop(last, None)


@dataclass(slots=True)
class _Wall:
    """One source."""

    episode: Episode | None = None
    period: int = 0
    rankings: tuple[_Ranking, _Ranking] = field(default_factory=lambda: (_Ranking(), _Ranking()))
    normal_at: dict[str, float] = field(default_factory=dict)

    def offer(self, sitter: Sitter) -> Iterator[tuple[Sitter, bool]]:
        """Yields what must be drawn at once, and whether as an example of the normal."""
        score, now = sitter.score, sitter.event_time
        if (period := int(now // _PERIOD)) > self.period:
            yield from ((due, False) for due in self.due(everything=True))
            self.period, self.rankings = period, (_Ranking(), _Ranking())
        self.episode = follow(self.episode, now, score, sitter.scorer.baseline.norms)
        episode = self.episode.started_at if self.episode else (sitter.frame_id,)
        self.rankings[0].offer(episode, score.surprise, sitter)
        self.rankings[1].offer(episode, score.scene.s, sitter)
        if score.surprise < _NORMAL_UNDER and now - self.normal_at.get(score.baseline, 0) > _NORMAL_EVERY:
            self.normal_at[score.baseline] = now
            yield sitter, True

    def due(self, *, everything: bool) -> list[Sitter]:
        waiting = self.episode.started_at if self.episode and not (self.episode.odd or everything) else None
        return [
            ranking.undrawn.pop(episode)
            for ranking in self.rankings
            for episode in list(ranking.undrawn)
            if episode != waiting
        ]


class Gallery:
    def __init__(self, db: Database, shelf: Shelf, settings: Settings) -> None:
        self._db, self._shelf, self._settings = db, shelf, settings
        self._walls: dict[int, _Wall] = defaultdict(_Wall)
        self._lock = threading.Lock()
        self._swept_at = time.monotonic()

    def consider(self, sitters: Iterable[Sitter], *, last: bool = False) -> None:
        """Each source's stored frames, in order. Pictures are a courtesy: failing to keep one stops nothing."""
        if not self._settings.pictures.keep:
            return
        with self._lock:
            chosen = {
                each.frame_id: (each, normal)
                for sitter in sitters
                for each, normal in self._walls[sitter.source_id].offer(sitter)
            }
            if sweep := last or time.monotonic() - self._swept_at > _CALM_WAIT:
                self._swept_at = time.monotonic()
            for wall in self._walls.values():
                chosen = {each.frame_id: (each, False) for each in wall.due(everything=sweep)} | chosen
        if drawn := [self._draw(sitter, normal) for sitter, normal in chosen.values()]:
            try:
                with self._db.write() as connection:
                    pictures.add(connection, drawn, time.time())
            except StoreError as error:
                log.warning("cannot keep pictures", error=str(error))

    def _draw(self, sitter: Sitter, normal: bool) -> Picture:
        with self._shelf.lock:
            heat = sitter.scorer.heat([sitter.views])[0].tobytes()
        image = self._thumbnail(sitter)
        return Picture(
            sitter.frame_id, sitter.source_id, sitter.event_time, sitter.score.surprise, image, heat, normal
        )

    def _thumbnail(self, sitter: Sitter) -> bytes:
        image, recipe, limits = sitter.image, sitter.scorer.baseline.recipe, self._settings.images
        with suppress(ImageError):
            # A file may have been rewritten since it was scored.
            changed = isinstance(image, Path) and prepare(image, recipe, limits).digest != sitter.views.digest
            if image is not None and not changed:
                return thumbnail(image, limits, recipe.mask)
        return thumbnail(sitter.views.scene, limits)
