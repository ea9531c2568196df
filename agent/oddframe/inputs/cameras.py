"""Reads RTSP and HTTP cameras, each on a thread of its own. What a camera sends while nobody reads is gone."""

import math
import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing

import structlog

from oddframe.config.settings import Settings
from oddframe.errors import InputError
from oddframe.imaging.video import camera_jpegs, pyav
from oddframe.inputs.stream import Mark, Stream
from oddframe.records import NO_PARTITION, Message, Position, Progress
from oddframe.store import watermarks
from oddframe.store.database import Database

log = structlog.get_logger()

_FEED = "cameras"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 10.0
_TICK_SECONDS = 0.5
# After the agent itself has taken no frames for this long, cameras get a while to be heard before they are silent.
_BLIND_SECONDS, _GRACE_SECONDS = 5.0, 25.0
_WARN_EVERY_SECONDS = 60.0


def watch(name: str, url: str, fps: float, stop: threading.Event) -> Iterator[bytes]:
    """A camera's frames, through any outage."""
    pause, trouble = _FIRST_PAUSE_SECONDS, None
    while not stop.is_set():
        cause: str | None = "it sent no frame"
        try:
            with closing(camera_jpegs(url, fps)) as frames:
                for jpeg in frames:
                    if stop.is_set():
                        return
                    if trouble:
                        log.info("a camera is back", camera=name)
                    pause, trouble, cause = _FIRST_PAUSE_SECONDS, None, None
                    yield jpeg
        except InputError as error:
            cause = str(error)
        if cause and cause != trouble:
            log.warning("cannot read a camera; trying again", camera=name, error=(trouble := cause))
        # At random, so that a recorder that restarts is not met by all its cameras' readers at once.
        stop.wait(max(pause * random.uniform(0.5, 1), 0 if cause else 1 / fps))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


class CameraStream(Stream):
    def __init__(self, db: Database, settings: Settings, urls: Mapping[str, str]) -> None:
        super().__init__(settings.batch)
        pyav()
        self._urls, self._fps = urls, settings.video.fps
        with db.read() as connection:
            self._awake_at = watermarks.floors(connection).get(_FEED) or time.time()
        self._blind_from = self._blind_until = 0.0
        self._unheard: set[str] = set()
        self._dropped, self._warned_at = 0, -math.inf

    def covers(self, origin: str) -> bool:
        return origin in self._urls

    def _read(self) -> None:
        log.info("reading", cameras=list(self._urls))
        threads = [
            threading.Thread(target=self._guarded, args=(self._follow, name), daemon=True)
            for name in self._urls
        ]
        for thread in threads:
            thread.start()
        while not self._closing.wait(_TICK_SECONDS):
            with self._changed:
                if self._is_awake(now := time.time()):
                    fair = not self._unheard or now - self._blind_until > _GRACE_SECONDS
                    self._put(Mark([Progress(_FEED, now, now if fair else 0.0)], lag=0))
                if self._dropped and time.monotonic() - self._warned_at > _WARN_EVERY_SECONDS:
                    log.warning("the agent is behind its cameras, and dropped frames", frames=self._dropped)
                    self._dropped, self._warned_at = 0, time.monotonic()
        # Each hangs up at its next frame. One that gets none is left to end with the process.
        deadline = time.monotonic() + 2
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _follow(self, name: str) -> None:
        for jpeg in watch(name, self._urls[name], self._fps, self._closing):
            with self._changed:
                if not self._is_awake(now := time.time()):
                    self._dropped += 1
                    continue
                # The rules take a gap for a silence only if the frame after it also arrived late.
                excused = name in self._unheard and now - self._blind_until <= _GRACE_SECONDS
                self._unheard.discard(name)
                position = Position("camera", name, NO_PARTITION, round(now * 1e6), 0)
                self._put(
                    Message(position, jpeg, name.encode(), (), now, self._blind_from if excused else now)
                )

    def _is_awake(self, now: float) -> bool:
        """Whether there is room for frames. Notes the end of a spell without: a restart, or a database outage."""
        if self._full():
            return False
        if now - self._awake_at > _BLIND_SECONDS:
            self._blind_from, self._blind_until, self._unheard = self._awake_at, now, set(self._urls)
        self._awake_at = now
        return True
