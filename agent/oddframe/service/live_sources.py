"""This replica's picture of the sources in its input: which baselines score each, and whether it collects frames."""

import shlex
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa
import structlog

from oddframe.baselines import lifecycle
from oddframe.baselines.file import Baseline
from oddframe.baselines.fitting.features import is_large_enough
from oddframe.baselines.kind import kind_of
from oddframe.baselines.scorer import Scorer
from oddframe.baselines.stored import change, retire, store_baseline
from oddframe.config.service import SourceLearning
from oddframe.config.settings import Settings
from oddframe.detectors.features.pinned import SIDE
from oddframe.errors import BaselineError
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.kinds import Kind
from oddframe.records import Frame
from oddframe.service.cameras import Camera
from oddframe.service.learner import has_enough
from oddframe.service.scorers import Scorers
from oddframe.store import looks, samples, sources
from oddframe.store.database import Database, lock
from oddframe.store.looks import Key
from oddframe.store.samples import Sample, Samples
from oddframe.store.sources import OVERFLOW, Source
from oddframe.text import printable

log = structlog.get_logger()

_REFRESH_SECONDS = 1.0
_WARN_EVERY_SECONDS = 300.0
# A source that this agent registered has this long to send a second message before it may lose its place.
_GRACE_SECONDS = 3600.0
_MOST_NAMES_WAITING = 10_000
_GUESS_AT = (12, 24, 48, 96)
"""Counts of frames at which a new source's kind is told. The first comes before a monitor could raise an alert."""
_MOST_LARGE_SAMPLES = 3000
"""Each takes 150 kB. Frames that wait for a baseline beyond so many are scored by their pixels alone."""


@dataclass(slots=True)
class _Guess:
    """What a source seems to be from its first frames, until a baseline says."""

    kind: Kind | None = None
    large_enough: bool = True
    settled: bool = False
    frames: list[Prepared] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def add(self, frame: Prepared, event_time: float) -> None:
        if self.settled:
            return
        self.frames.append(replace(frame, large=None, look=None))
        self.times.append(event_time)
        if len(self.frames) not in _GUESS_AT:
            return
        kind, self.large_enough = kind_of(self.frames, self.times), is_large_enough(self.frames)
        # Once it is taken for a camera it stays one, so that no fault can talk it out of its monitor.
        if kind != "camera" or len(self.frames) > _GUESS_AT[0]:
            self.kind, self.settled = kind, kind == "camera" or len(self.frames) == _GUESS_AT[-1]
        if self.settled:
            self.frames, self.times = [], []


@dataclass(slots=True, eq=False)
class LiveSource:
    stored: Source
    fps: float | None
    preprocessing: Preprocessing
    """What a new baseline is learnt with."""
    learn: SourceLearning
    scorers: list[Scorer] = field(default_factory=list)
    camera: Camera | None = None
    """None once a baseline says that it is none."""
    self_learnt: bool = False
    """Whether its camera's checks count in its surprise."""
    attempt: int = -1
    """The one that `preprocessing` is for."""
    collected: int = 0
    guess: _Guess = field(default_factory=_Guess)
    _slot: int = -1
    _sampled_at: float = 0.0

    def admits(self, event_time: float) -> bool:
        """One frame in each 1/fps of event time, so that a backlog is thinned as a live stream is."""
        if self.fps is None:
            return True
        previous, self._slot = self._slot, int(event_time * self.fps)
        return self._slot != previous

    @property
    def watched(self) -> Camera | None:
        """Its camera, unless a setting or its first frames say that it is none."""
        return (
            self.camera if self.scorers or (self.learn.kind or self.guess.kind) in (None, "camera") else None
        )

    @property
    def uses_features(self) -> bool:
        """Whether the baseline that it is learning may turn out to have pretrained features."""
        if self.scorers:
            summary = self.scorers[-1].baseline.summary
            kind, large_enough = self.learn.kind or summary.kind, summary.detail is not None
            return self.learn.features and kind != "camera" and large_enough
        camera = (self.learn.kind or self.guess.kind) == "camera"
        return self.learn.features and not camera and self.guess.large_enough

    @property
    def wants_large(self) -> bool:
        return self.uses_features and self.collected <= _MOST_LARGE_SAMPLES

    def wants_sample(self, event_time: float) -> bool:
        phase, learn = self.stored.phase, self.learn
        if phase not in ("collecting", "fitting"):
            return False
        if phase == "fitting" or self.collected >= learn.frames:
            return not self.scorers
        if abs(event_time - self._sampled_at) < learn.over / learn.frames:
            return False
        self._sampled_at = event_time
        self.collected += 1
        return True


class LiveSources:
    def __init__(
        self, db: Database, kept: Samples, scorers: Scorers, settings: Settings, given: Baseline | None
    ) -> None:
        self._db, self._samples, self._scorers, self._settings = db, kept, scorers, settings
        self._given = given
        self._by_name: dict[str, LiveSource] = {}
        self._unplaced: Counter[str] = Counter()
        """Messages from each name that is past the limit."""
        self._started_at, self._refreshed_at, self._warned_at = time.time(), 0.0, 0.0
        self._waiting = 0
        with db.write() as connection:
            everyone = sources.every(connection)
            if not settings.pictures.keep:
                looks.erase_pixels(connection)
            if given:
                store_baseline(connection, given)
        # Loaded now, so that a damaged baseline or a wrong device is refused at the start.
        self._loaded = [[scorers.get(given.hash)]] if given else list(map(self._scorers_of, everyone))

    def of(self, frames: Sequence[Frame]) -> dict[str, LiveSource]:
        """By name, the frames' sources. For a name past the limit that is the shared one."""
        messages = dict.fromkeys((frame.source, frame.position) for frame in frames)
        if new := [name for name, _ in messages if name not in self._by_name]:
            self._enrol(new)
        self._refresh()
        return {name: self._by_name.get(name) or self._by_name[OVERFLOW] for name, _ in messages}

    def crowded(self) -> bool:
        """Whether too many frames wait for fits, and this input would add more.

        Frames that are still being collected do not count, so each pause has a fit that will end it.
        """
        self._refresh()
        return self._waiting > self._settings.learn.waiting and any(
            live.stored.phase == "fitting" and not live.scorers for live in self._by_name.values()
        )

    def keep(self, connection: sa.Connection, offered: Sequence[Sample]) -> None:
        """Store the samples that are still of use, and queue the fits that they complete."""
        if not offered:
            return
        lock(connection, "sources")
        ids = {sample.source_id for sample in offered}
        present = {source.id: source for source in sources.every(connection) if source.id in ids}
        self._samples.add(connection, [each for each in offered if _of_use(each, present[each.source_id])])
        if collecting := [source.id for source in present.values() if source.phase == "collecting"]:
            for source_id, tally in samples.tallies(connection, *collecting).items():
                live = self._by_name[(source := present[source_id]).name]
                if has_enough(
                    source, tally.collected, live.learn, slow=bool(live.watched and live.watched.is_slow)
                ):
                    change(connection, source_id, lifecycle.queue, source.attempt)

    def save_cameras(
        self,
        connection: sa.Connection,
        cameras: Collection[Camera],
        ids: Mapping[int, int],
        *,
        last: bool = False,
    ) -> None:
        if unsaved := [camera for camera in cameras if last or camera.unsaved]:
            lock(connection, "sources")
            in_use = {(source.id, source.memory) for source in sources.every(connection)}
            for camera in unsaved:
                if camera.key in in_use:
                    camera.save(connection, ids)

    def close(self) -> None:
        with self._db.write() as connection:
            cameras = [live.camera for live in self._by_name.values() if live.camera]
            self.save_cameras(connection, cameras, {}, last=True)

    def _enrol(self, names: list[str]) -> None:
        """`names` has a name once for each message. One that comes twice may take the place of a dead source."""
        now, limit = time.time(), self._settings.intake.max_sources
        if len(self._unplaced) > _MOST_NAMES_WAITING:
            self._unplaced.clear()
        self._unplaced.update(names)
        with self._db.write() as connection:
            unplaced = sources.register(connection, names, now, limit)
            if repeated := [name for name in unplaced if self._unplaced[name] > 1]:
                dead = sources.one_offs(connection, max(self._started_at, now - _GRACE_SECONDS))
                for source_id in dead[: len(repeated)]:
                    retire(connection, source_id)
                unplaced = sources.register(connection, repeated + unplaced, now, limit)
            if unplaced:
                sources.register(connection, [OVERFLOW], now)
            wanted = {*names, *([OVERFLOW] if unplaced else [])} - self._by_name.keys()
            opened = [source for source in sources.every(connection) if source.name in wanted]
            for source in opened:
                if self._given and source.given != self._given.hash:
                    change(connection, source.id, lifecycle.adopt, self._given.hash, origin="given")
                    sources.update(connection, source.id, given=self._given.hash)
        for source in opened:
            self._open(source)
        if unplaced and now - self._warned_at > _WARN_EVERY_SECONDS:
            self._warned_at = now
            log.warning(
                f"there are more sources than intake.max_sources, so new ones share the source {OVERFLOW}; "
                "if the message key is a request id, name the source's field under [envelope]",
                max_sources=limit,
                example=unplaced[-1],
            )

    def _open(self, source: Source) -> None:
        settings, name = self._settings, source.name
        preprocessing = Preprocessing.of(settings.images, name)
        learn = settings.learn.of(name)
        self._by_name[name] = LiveSource(source, settings.intake.fps_cap(name), preprocessing, learn)
        self._refreshed_at = 0.0
        if not (source.baselines or self._given):
            log.info("warming up", source=name, frames=learn.frames)

    def _refresh(self) -> None:
        if time.monotonic() - self._refreshed_at < _REFRESH_SECONDS:
            return
        with self._db.read() as connection:
            everyone, tallies = sources.every(connection), samples.tallies(connection)
            revisions = looks.revisions(connection)
        holder, learn = self._samples.holder, self._settings.learn
        self._waiting = sum(
            max(0, tallies[s.id].unscored[holder] - learn.of(s.name).frames) for s in everyone
        )
        for source in everyone:
            if live := self._by_name.get(source.name):
                self._follow(live, source)
                self._follow_camera(live, source, revisions)
                live.stored, live.collected = source, tallies[source.id].usable[holder]
        self._refreshed_at = time.monotonic()

    def _follow(self, live: LiveSource, source: Source) -> None:
        if source.baselines != [scorer.baseline.hash for scorer in live.scorers]:
            live.scorers = self._scorers_of(source)
            live.self_learnt = self._scorers.is_self_learnt(source)
            if any(scorer.baseline.preprocessing.mask != live.preprocessing.mask for scorer in live.scorers):
                log.warning(
                    "the mask differs from the baseline's, and applies from the next baseline",
                    source=source.name,
                )
        if source.learning and source.attempt != live.attempt:
            # The new baseline gets the backbone of the one before, which needs a large view of each frame.
            earlier = self._scorers.latest(source)
            keeps = earlier and earlier.manifest.backbone and (live.learn.features or earlier.chosen_backbone)
            live.preprocessing = live.preprocessing.with_large(SIDE if keeps else None)
            live.guess = _Guess()
            if not live.scorers:
                with self._db.read() as connection:
                    for row in self._samples.oldest(connection, source.id, _GUESS_AT[-1], source.attempt):
                        live.guess.add(Prepared.from_bytes(row.content), row.event_time)
                        # A warm-up that an earlier release began goes on as it was, or its frames would be lost.
                        begun = Preprocessing.model_validate_json(row.preprocessing)
                        live.preprocessing = live.preprocessing.as_thrifty_as(begun)
        live.attempt = source.attempt

    def _follow_camera(self, live: LiveSource, source: Source, revisions: Mapping[Key, int]) -> None:
        key, camera = Key(source.id, source.memory), live.camera
        if any(scorer.baseline.reference.independent for scorer in live.scorers):
            live.camera = None
        elif camera is None or camera.key != key:
            with self._db.read() as connection:
                live.camera = Camera(connection, source, live.scorers, self._settings)
        elif camera.revision != revisions.get(key, 0):
            with self._db.read() as connection:
                camera.load(connection)

    def _scorers_of(self, source: Source) -> list[Scorer]:
        try:
            return [self._scorers.get(digest) for digest in source.baselines]
        except BaselineError as error:
            remedy = shlex.join(["oddframe", "baselines", "reset", printable(source.name)])
            raise BaselineError(f"{error}. To have its source learn another: {remedy}") from error


def _of_use(sample: Sample, source: Source) -> bool:
    """The source may have moved on since the frame was read."""
    if source.phase in ("collecting", "fitting") and sample.attempt == source.attempt:
        return True
    return sample.unscored and source.phase != "failed"
