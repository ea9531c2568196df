"""Reads the images and video segments that appear in a folder.

A listing finds the files that have no row yet. Each then waits until it is whole and can be read, so that neither a
slow writer nor an outage becomes a reject.
"""

import math
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from oddframe.config.settings import Settings
from oddframe.errors import ConfigError, ImageError, InputError, StreamError
from oddframe.imaging.formats import has_ending, image_format
from oddframe.imaging.inputs import frame_id, is_video_name
from oddframe.imaging.pool import Pool
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.imaging.video import video_jpegs, video_seconds
from oddframe.inputs.known_files import KnownFiles
from oddframe.inputs.listing import File, Listing, in_time_order, storable
from oddframe.inputs.stream import Mark, Stream
from oddframe.records import NO_PARTITION, Message, Position, Progress
from oddframe.store import watermarks
from oddframe.store.database import Database

log = structlog.get_logger()

_LOOK_EVERY_SECONDS = 0.5
# Listing, unlike inotify, works on network mounts. A large folder is listed less often, to keep to this CPU share.
_LISTING_DUTY, _LIST_AT_LEAST_EVERY_SECONDS = 0.025, 30.0
# How long a writer may stall before its part of a file is rejected. With --until-idle, none is expected.
_STALL_SECONDS, _LAST_STALL_SECONDS = 20.0, 3.0
# An MP4 file cannot be opened until it is finished, and a recorder may buffer a still scene for minutes.
_VIDEO_STALL_SECONDS = 600.0
# How long files that cannot be read, and how long any others, may keep the rules waiting.
_OUTAGE_SECONDS, _LONGEST_HOLD_SECONDS = 20.0, 3600.0
# A source's next segment is waited for until this many of its segments' lengths have passed.
_SEGMENT_SLACK = 2.0
_SHORTEST_SIGNATURE_BYTES = 12
# A file that is this little older than its source's last is taken to be of the same instant, and keeps its turn.
_TIE_SECONDS = 1.0
_MOST_TOLD, _TELL_EVERY_SECONDS = 1000, 3600.0


@dataclass(slots=True)
class _Waiting:
    file: File
    source: str
    absent_at: float
    """The time of the last listing that did not have it."""
    found_at: float
    grew_at: float
    largest: int = 0
    changes: int = 0
    steady: bool = False
    """The last two looks found it the same."""
    failing_since: float = math.inf
    """When it first could not be read."""

    def is_lost(self, now: float) -> bool:
        return now - self.failing_since > _OUTAGE_SECONDS


class FolderStream(Stream):
    def __init__(self, db: Database, settings: Settings, folder: Path, *, until_idle: bool = False) -> None:
        """Passes over the files that the database has rows for."""
        super().__init__(settings.batch)
        self._settings, self._root, self._until_idle = settings, str(folder.resolve()), until_idle
        self._name, self._prefix = storable(self._root), self._root.rstrip(os.sep) + os.sep
        self._patience = _LAST_STALL_SECONDS if until_idle else _STALL_SECONDS
        with db.read() as connection:
            stamps = watermarks.known_files(connection, storable(self._prefix))
            self._reached = watermarks.floors(connection).get(self._name, 0.0)
        self._known = KnownFiles(stamps, short_run=until_idle)
        self._waiting: dict[str, _Waiting] = {}
        self._with_images: set[str] = set()
        self._told: dict[tuple[object, ...], float] = {}
        self._listed_at, self._failing_since = 0.0, math.inf
        # By source: the time of its last frame, the file that it overwrites, and its last segment's end and length.
        self._latest: dict[str, float] = {}
        self._overwritten: dict[str, str] = {}
        self._segments: dict[str, tuple[float, float]] = {}

    def covers(self, origin: str) -> bool:
        return Path(origin).is_relative_to(self._name)

    def _read(self) -> None:
        self._put(Mark(progress=[Progress(self._name)]))
        due = {"all": 0.0, "new": 0.0}
        with Pool(self._settings.images, 1) as self._trial_decoder:
            while not self._closing.is_set():
                # Looking only for new names costs a tenth as much, so it can be done more often.
                now, scope = time.time(), next((each for each in due if time.monotonic() >= due[each]), None)
                paths = [
                    path for path, each in self._waiting.items() if scope == "all" or not each.is_lost(now)
                ]
                self._look_again(paths)
                if scope:
                    began = time.thread_time()
                    if not self._list(everything=scope == "all"):
                        self._put(Mark([Progress(self._name)], outage=True))
                        due["all"] = 0.0
                        self._closing.wait(2 * _LOOK_EVERY_SECONDS)
                        continue
                    pause = (time.thread_time() - began) / _LISTING_DUTY
                    due[scope] = time.monotonic() + min(pause, _LIST_AT_LEAST_EVERY_SECONDS)
                looked = filter(None, map(self._waiting.get, {*paths, *self._overwritten.values()}))
                for file in in_time_order(
                    (each.source, each.file) for each in filter(self._is_ready, looked)
                ):
                    if not self._wait_for_room():
                        return
                    self._try(file)
                self._report()
                self._closing.wait(_LOOK_EVERY_SECONDS)

    def _list(self, *, everything: bool) -> bool:
        """Says whether the folder could be listed."""
        now, listing = time.time(), Listing(self._root, () if everything else self._known.stamps)
        for path, cause in listing.failures.items():
            self._tell("cannot list a folder; trying again", path=storable(path), error=cause)
        if self._root in listing.failures:
            self._failing_since = min(self._failing_since, now)
            if self._until_idle and now - self._failing_since > _OUTAGE_SECONDS:
                raise StreamError(f"cannot list {self._name}: {listing.failures[self._root]}")
            for waiting in self._waiting.values():
                waiting.failing_since = math.inf
            return False
        self._failing_since = math.inf
        for suffix in listing.other_suffixes:
            self._tell("passing over files that are named like no image or video", suffix=storable(suffix))
        for file in (*listing.images, *self._videos(listing)):
            if not self._known.has(file) and file.path not in self._waiting:
                # A file server's clock may be wrong, so only a file that was here from the start counts as old.
                self._enqueue(file, now if self._listed_at else min(now, file.modified))
        if everything:
            self._forget(listing, now)
            self._listed_at = now
        return True

    def _videos(self, listing: Listing) -> list[File]:
        """Those of the sources that have no images. Beside snapshots, a recorder's clips show the same moments."""
        self._with_images.update(
            self._source(file.path)
            for file in listing.images
            if not (self._listed_at and self._known.has(file))
        )
        sources = {file: self._source(file.path) for file in listing.videos}
        for source in self._with_images.intersection(sources.values()):
            self._tell("passing over the videos of a source that has images", source=source)
        videos = [file for file, source in sources.items() if source not in self._with_images]
        if not self._listed_at:
            by_time = sorted(filter(self._known.has, videos), key=lambda file: file.modified)
            for source, file in {sources[each]: each for each in by_time}.items():
                with suppress(OSError, InputError, ConfigError):
                    self._segments[source] = file.modified, video_seconds(Path(file.path))
        return videos

    def _forget(self, listing: Listing, now: float) -> None:
        present = {storable(file.path) for file in (*listing.images, *listing.videos)}
        for path, waiting in list(self._waiting.items()):
            if waiting.is_lost(now) and storable(path) not in present:
                del self._waiting[path]
                self._tell("files went away before they could be read", source=waiting.source)
        if gone := self._known.forget(present, listing.failures, now):
            self._put(Mark(files=[(name, None) for name in gone]))

    def _enqueue(self, file: File, grew_at: float) -> None:
        self._waiting[file.path] = _Waiting(
            file, self._source(file.path), self._listed_at, time.time(), grew_at, file.size
        )

    def _look_again(self, paths: Iterable[str]) -> None:
        """At the few files that are changing, which costs far less than a listing."""
        now = time.time()
        for path in {*paths, *self._overwritten.values()}:
            waiting = self._waiting.get(path)
            try:
                file = File.of(path, Path(path).stat())
            except OSError:
                if waiting:
                    waiting.failing_since = min(waiting.failing_since, now)
                continue
            if waiting:
                waiting.steady, waiting.file = file == waiting.file, file
                waiting.changes += not waiting.steady
                if file.size > waiting.largest:
                    waiting.largest, waiting.grew_at = file.size, now
            elif not self._known.has(file):
                self._enqueue(file, now)

    def _is_ready(self, waiting: _Waiting) -> bool:
        if is_video_name(waiting.file.path):
            return waiting.steady and time.time() - waiting.grew_at > self._patience / 2
        # A latest.jpg may never stand still.
        return waiting.steady or waiting.changes > 1 or self._known.has_name(waiting.file)

    def _try(self, file: File) -> None:
        """A file that cannot be read yet goes on waiting."""
        waiting = self._waiting[file.path]
        try:
            if self._known.was_renamed(waiting.file, self._source):
                self._put(self._done(waiting.file))
            elif is_video_name(file.path):
                self._read_video(file, waiting)
            else:
                self._read_image(file, waiting)
        except (OSError, ConfigError) as error:
            waiting.failing_since = min(waiting.failing_since, time.time())
            cause = getattr(error, "strerror", None) or str(error)
            self._tell("cannot read files; trying again", source=waiting.source, error=cause)

    def _read_image(self, file: File, waiting: _Waiting) -> None:
        limit = self._settings.images.max_bytes
        if file.size > limit:
            if waiting.steady:
                error = f"the file has {file.size} bytes, over images.max_bytes ({limit})"
                self._put(self._message(file, waiting.source, error=error), self._done(file))
            return
        with Path(file.path).open("rb") as opened:
            before = File.of(file.path, os.fstat(opened.fileno()))
            value = opened.read(min(before.size, limit))
            if before != File.of(file.path, os.fstat(opened.fileno())) or len(value) != before.size:
                return
        overdue = time.time() - waiting.grew_at > self._patience
        if before.stamp != file.stamp:
            file, waiting.steady, overdue = before, False, False
        if overdue or self._is_finished(value, waiting.steady):
            if self._known.has_name(file):
                self._overwritten[waiting.source] = file.path
            self._put(self._message(file, waiting.source, value), self._done(file))

    def _is_finished(self, value: bytes, steady: bool) -> bool:
        if has_ending(value):
            return True
        if not image_format(value):
            return steady and len(value.rstrip(b"\0")) >= _SHORTEST_SIGNATURE_BYTES
        # Windows copies into a file that has its full size from the start.
        if not steady and value.endswith(bytes(4096)):
            return False
        (result,) = self._trial_decoder.map([value], Preprocessing(compressors=()))
        return not isinstance(result, ImageError)

    def _read_video(self, file: File, waiting: _Waiting) -> None:
        """It was last written at its end. If it grows later, the frames that have rows are known by their content."""
        path, source, count = Path(file.path), waiting.source, 0
        try:
            length, end = video_seconds(path), min(file.modified, time.time())
            for count, (seconds, jpeg) in enumerate(video_jpegs(path, self._settings.video.fps), 1):
                if not self._wait_for_room():
                    return
                frame = file._replace(modified=end - length + seconds, stamp=zlib.crc32(jpeg))
                message = self._message(frame, source, jpeg, count, frame_id(storable(file.path), seconds))
                self._put(message, Mark([Progress(self._name, self._reached)]))
            if not count:
                raise InputError("no frame of the video can be decoded")
            self._segments[source] = end, length
            self._put(self._done(file))
        except InputError as error:
            last_end, length = self._segments.get(source, (0.0, 0.0))
            superseded = self._until_idle or last_end > file.modified
            if time.time() - waiting.grew_at > (
                self._patience if superseded else _VIDEO_STALL_SECONDS + length
            ):
                self._put(self._message(file, source, error=storable(str(error))), self._done(file))

    def _message(
        self,
        file: File,
        source: str,
        value: bytes | None = None,
        number: int = 0,
        name: str | None = None,
        error: str | None = None,
    ) -> Message:
        now, latest = time.time(), self._latest.get(source, -math.inf)
        sent_at = min(file.modified, now)
        if latest - _TIE_SECONDS < sent_at <= latest:
            sent_at = latest + 2e-6
        self._latest[source], self._reached = sent_at, min(max(self._reached, sent_at), now)
        position = Position("file", storable(file.path), NO_PARTITION, number, file.stamp)
        return Message(position, value, source.encode(), (), sent_at, self._reached, error, id=name)

    def _done(self, file: File) -> Mark:
        self._known.add(file)
        del self._waiting[file.path]
        return Mark([Progress(self._name, self._reached)], files=[(storable(file.path), file.stamp)])

    def _report(self) -> None:
        """Time stands still for the rules while frames are on their way, so that their source is not silent."""
        now = time.time()
        coming = [
            each.absent_at
            for each in self._waiting.values()
            if not each.is_lost(now) and now - each.found_at < _LONGEST_HOLD_SECONDS
        ]
        recording = (end for end, length in self._segments.values() if now - end < _SEGMENT_SLACK * length)
        complete_until = min(self._listed_at, now, *coming, *recording)
        self._reached = min(max(self._reached, complete_until), now)
        progress = Progress(self._name, self._reached, complete_until)
        self._put(Mark([progress], lag=len(self._waiting), drained=not coming))

    def _source(self, path: str) -> str:
        """What `source_pattern` finds in the name or else the path; failing that, the first sub-folder."""
        relative = storable(path.removeprefix(self._prefix))
        first, slash, _ = relative.partition(os.sep)
        source = first if slash else storable(Path(self._root).name)
        if pattern := self._settings.envelope.source_pattern:
            found = pattern.search(relative.rpartition(os.sep)[2]) or pattern.search(relative)
            if found and (named := found[min(pattern.groups, 1)]):
                return named
            self._tell(
                "envelope.source_pattern does not match some files, so they share a source", source=source
            )
        return source

    def _tell(self, event: str, **details: object) -> None:
        """Once an hour at most."""
        key = (event, *details.values())
        if time.monotonic() > self._told.get(key, 0.0) and (
            key in self._told or len(self._told) < _MOST_TOLD
        ):
            self._told[key] = time.monotonic() + _TELL_EVERY_SECONDS
            log.warning(event, **details)
