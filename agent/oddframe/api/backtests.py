"""Replays stored scores through the rules, or image and video files through an agent that keeps nothing."""

from __future__ import annotations

import io
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path

from PIL import Image

from oddframe.baselines.file import Baseline
from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import Rule
from oddframe.config.settings import Settings
from oddframe.errors import ImageError, InputError
from oddframe.imaging.decode import decode
from oddframe.imaging.inputs import find_images, is_video_name
from oddframe.imaging.video import video_jpegs
from oddframe.inputs.stream import Batch, Mark, Stream
from oddframe.pace import NOMINAL_SECONDS
from oddframe.records import NO_PARTITION, Alert, Message, Observation, Payload, Position, Progress
from oddframe.rules.backtest import backtest_together
from oddframe.store import alerts, observations, sources
from oddframe.store.database import Database

_START = 946_684_800.0
"""When frames without times of their own begin: the year 2000."""

_Timed = Iterable[tuple[float, "Payload | Path"]]


def replay_stored(
    db: str, rules: Sequence[Rule], source: str | None, since: float | None, until: float | None
) -> list[Alert]:
    """Each source's frames are numbered from 0."""
    with Database(db) as database:
        with database.read() as connection:
            chosen = sources.every(connection) if source is None else [sources.named(connection, source)]

        def numbered(name: str) -> Iterator[Observation]:
            for number, seen in enumerate(observations.stored(database, name, since, until)):
                yield replace(seen, frame_id=number)

        reference, names = partial(stored_reference, database), sorted(each.name for each in chosen)
        return backtest_together(rules, reference, {name: numbered(name) for name in names})


def replay_files(
    paths: Sequence[Path],
    baseline: Baseline | None,
    settings: Settings,
    *,
    source: str,
    fps: float | None,
    file_times: bool,
    device: str,
    track: Callable[[_Timed, int | None], _Timed],
) -> list[Alert]:
    """`track` passes the frames on and shows progress. It is told how many will come, where that is known."""
    # Found first, so that a mistyped path is refused before the others have been scored.
    inputs = [path if _is_video(path) else [image for _, image in find_images([path])] for path in paths]
    counts = [len(each) for each in inputs if isinstance(each, list)]
    timed = _by_file_times(inputs) if file_times else _timed(inputs, fps, None if fps else settings.video.fps)
    frames = track(timed, sum(counts) if len(counts) == len(inputs) else None)

    from oddframe.service.agent import Agent

    settings = settings.model_copy(update={"receivers": ()})
    with (
        tempfile.TemporaryDirectory(prefix="oddframe-backtest-") as folder,
        Database(f"sqlite:///{folder}/backtest.db", create=True) as database,
        _Replay(frames, source, settings) as stream,
    ):
        Agent(database, settings, baseline=baseline, device=device).run(stream, until_idle=True)
        with database.read() as connection:
            return [_from_zero(each.alert) for each in reversed(alerts.listing(connection))]


class _Replay(Stream):
    def __init__(self, frames: _Timed, source: str, settings: Settings) -> None:
        super().__init__(settings.batch)
        self._frames, self._source, self._images = frames, source, settings.images

    def commit(self, batch: Batch) -> None:
        """Nothing is read twice."""

    def covers(self, origin: str) -> bool:
        return True

    def _read(self) -> None:
        for number, (at, image) in enumerate(self._frames):
            while self._full():
                if self._closing.wait(0.01):
                    return
            position, (value, error) = Position("file", "", NO_PARTITION, number, 0), self._encoded(image)
            message = Message(position, value, self._source.encode(), (), at, at, error)
            self._put(message, Mark([Progress("backtest", at, at)]))
        self._put(Mark(drained=True))

    def _encoded(self, image: Payload | Path) -> tuple[bytes | None, str | None]:
        if isinstance(image, bytes):
            return image, None
        try:
            if isinstance(image, Path) and image.is_file() and image.stat().st_size <= self._images.max_bytes:
                return image.read_bytes(), None
            Image.fromarray(decode(image, self._images, self._images.bit_depth)).save(
                out := io.BytesIO(), "PPM"
            )
        except (OSError, ImageError) as error:
            return None, str(error)
        return out.getvalue(), None


def _from_zero(alert: Alert) -> Alert:
    """A new database numbers its rows from 1."""
    fired, resolved = (frame and frame - 1 for frame in (alert.fired_frame, alert.resolved_frame))
    frames = [replace(frame, frame_id=frame.frame_id - 1) for frame in alert.frames]
    return replace(alert, fired_frame=fired, resolved_frame=resolved, frames=frames)


def _is_video(path: Path) -> bool:
    return is_video_name(path.name) and path.is_file()


def _timed(
    inputs: Iterable[Path | list[Payload | Path]], fps: float | None, sampled_fps: float | None
) -> _Timed:
    """Each input starts one frame after the last has ended."""
    start, gap = _START, 1 / fps if fps else NOMINAL_SECONDS
    for each in inputs:
        frames = video_jpegs(each, sampled_fps) if isinstance(each, Path) else zip(repeat(None), each)
        at = start
        for number, (own, image) in enumerate(frames):
            at = start + (number * gap if fps or own is None else own)
            yield at, image
        start = at + gap


def _by_file_times(inputs: Iterable[Path | list[Payload | Path]]) -> _Timed:
    timed = []
    for each in inputs:
        for image in each if isinstance(each, list) else [None]:
            if not isinstance(image, Path):
                raise InputError(
                    "only image files have times of their own; leave out --file-times, or give --fps"
                )
            timed.append((min(image.stat().st_mtime, time.time()) if image.exists() else 0.0, image))
    return sorted(timed, key=lambda pair: pair[0])
