"""This replica's picture of the sources: which baselines each is held to, and whether it is learning."""

import shlex
import time
from collections.abc import Collection
from dataclasses import dataclass, field

import structlog

from oddframe.baselines.file import Baseline
from oddframe.baselines.scorer import Scorer
from oddframe.baselines.stored import store_baseline
from oddframe.config.service import LearnSettings
from oddframe.config.settings import Settings
from oddframe.errors import BaselineError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.service.scorers import Scorers
from oddframe.store import baselines, sources
from oddframe.store.database import Database
from oddframe.store.samples import Samples
from oddframe.text import printable

log = structlog.get_logger()

_REFRESH_EVERY = 1.0
# How long to wait before asking again whether a retired source has made room.
_FULL_FOR = 300.0


@dataclass(slots=True, eq=False)
class LiveSource:
    id: int
    name: str
    fps: float | None
    preprocessing: Preprocessing
    """What a new baseline is learnt with."""
    learn: LearnSettings
    scorers: list[Scorer] = field(default_factory=list)
    learning: bool = False
    samples: int = 0
    _slot: int = -1
    _sampled_at: float = 0.0

    def admits(self, event_time: float) -> bool:
        """One frame in each 1/fps of event time, so that a backlog is thinned as a live stream is."""
        if self.fps is None:
            return True
        previous, self._slot = self._slot, int(event_time * self.fps)
        return self._slot != previous

    def wants_sample(self, event_time: float) -> bool:
        learn = self.learn
        if not self.learning or self.samples >= learn.frames + (0 if self.scorers else learn.waiting):
            return False
        if self.samples < learn.frames and abs(event_time - self._sampled_at) < learn.over / learn.frames:
            return False
        self._sampled_at = event_time
        self.samples += 1
        return True


class LiveSources:
    def __init__(
        self, db: Database, samples: Samples, scorers: Scorers, settings: Settings, given: Baseline | None
    ) -> None:
        self._db, self._samples, self._scorers, self._settings = db, samples, scorers, settings
        self._given = given
        self._by_name: dict[str, LiveSource] = {}
        self._refreshed_at = 0.0
        self._full_until = 0.0
        if given:
            with db.write() as connection:
                store_baseline(connection, given)
            # Kept loaded, so that a wrong device or model is refused at the start.
            self._first_scorer = scorers.get(given.hash)
        self._enrol([])
        self._refresh()

    def named(self, names: Collection[str]) -> dict[str, LiveSource]:
        """Each name's source, which for a name past the limit is the shared one."""
        new = [name for name in names if name not in self._by_name]
        if new and time.monotonic() > self._full_until:
            self._enrol(new)
            self._refresh()
            if any(name not in self._by_name for name in new):
                self._full_until = time.monotonic() + _FULL_FOR
                log.warning(
                    f"there are more sources than intake.max_sources, so new ones share the source {sources.OVERFLOW}; "
                    "if the message key is a request id, name the source's field under [envelope]",
                    max_sources=self._settings.intake.max_sources,
                    example=new[-1],
                )
        elif time.monotonic() - self._refreshed_at > _REFRESH_EVERY:
            self._refresh()
        return {name: self._by_name.get(name) or self._by_name[sources.OVERFLOW] for name in names}

    def _enrol(self, names: list[str]) -> None:
        """Register new sources, and hold each source to the given baseline unless it has been already."""
        with self._db.write() as connection:
            now = time.time()
            sources.register(connection, names, now, self._settings.intake.max_sources)
            if self._given:
                for source in sources.every(connection):
                    if source.given != self._given.hash:
                        baselines.activate(
                            connection, source, self._given.hash, besides=False, origin="given", now=now
                        )
                        sources.update(connection, source.id, given=self._given.hash)

    def _refresh(self) -> None:
        with self._db.read() as connection:
            everyone = sources.every(connection)
            counts = self._samples.counts(connection)
        for source in everyone:
            live = self._by_name.get(source.name) or self._open(source)
            if source.baselines != [scorer.baseline.hash for scorer in live.scorers]:
                live.scorers = self._scorers_of(source)
                if any(
                    scorer.baseline.preprocessing.mask != live.preprocessing.mask for scorer in live.scorers
                ):
                    log.warning(
                        "the mask differs from the baseline's, and applies from the next baseline",
                        source=live.name,
                    )
            live.learning, live.samples = source.learning is not None, counts.get(source.id, 0)
        self._refreshed_at = time.monotonic()

    def _scorers_of(self, source: sources.Source) -> list[Scorer]:
        try:
            return [self._scorers.get(digest) for digest in source.baselines]
        except BaselineError as error:
            remedy = shlex.join(["oddframe", "baselines", "reset", printable(source.name)])
            raise BaselineError(f"{error}. To have its source learn another: {remedy}") from error

    def _open(self, source: sources.Source) -> LiveSource:
        settings, name = self._settings, source.name
        preprocessing = Preprocessing.of(settings.images, name)
        live = self._by_name[name] = LiveSource(
            source.id, name, settings.intake.fps_cap(name), preprocessing, settings.learn
        )
        if not source.baselines:
            log.info("warming up", source=source.name, frames=self._settings.learn.frames)
        return live
