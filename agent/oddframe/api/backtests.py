"""Replays stored scores, or image and video files, through the rules."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path

from oddframe.baselines.file import Baseline
from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import Rule
from oddframe.config.settings import Settings
from oddframe.errors import ImageError
from oddframe.imaging.inputs import find_images
from oddframe.imaging.pool import Pool
from oddframe.imaging.video import video_frames
from oddframe.records import Alert, Observation, Payload, Score
from oddframe.rules.backtest import backtest, backtest_together
from oddframe.store import observations, sources
from oddframe.store.database import Database

_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".h264", ".mjpeg")
_DEFAULT_FPS = 10.0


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
    baseline: Baseline,
    settings: Settings,
    *,
    source: str,
    fps: float | None,
    device: str,
    track: Callable[[Iterable[Score | ImageError], int | None], Iterable[Score | ImageError]],
) -> list[Alert]:
    """`track` passes the outcomes on and shows progress. It is told how many will come, where that is known."""
    # Found first, so that a mistyped path is refused before the others have been scored.
    inputs = [path if _is_video(path) else [image for _, image in find_images([path])] for path in paths]
    counts = [len(each) for each in inputs if isinstance(each, list)]
    total = sum(counts) if len(counts) == len(inputs) else None

    from oddframe.baselines.scorer import Scorer, score_images

    scorer, times = Scorer(baseline, device), deque[float]()

    def frames() -> Iterator[Payload | Path]:
        for time, image in _timed(inputs, fps):
            times.append(time)
            yield image

    with Pool(settings.images) as pool:
        outcomes = track(score_images(frames(), scorer, pool), total)
        seen = (_observed(number, times.popleft(), outcome) for number, outcome in enumerate(outcomes))
        return backtest(settings.rules, lambda _: baseline.reference, source, seen)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES and path.is_file()


def _timed(
    inputs: Iterable[Path | list[Payload | Path]], fps: float | None
) -> Iterator[tuple[float, Payload | Path]]:
    """Each input starts one frame after the last has ended."""
    start, rate = 0.0, fps or _DEFAULT_FPS
    for each in inputs:
        frames = video_frames(each) if isinstance(each, Path) else zip(repeat(None), each)
        time = start
        for number, (own, image) in enumerate(frames):
            time = start + (number / rate if fps or own is None else own)
            yield time, image
        start = time + 1 / rate


def _observed(number: int, time: float, outcome: Score | ImageError) -> Observation:
    if isinstance(outcome, ImageError):
        return Observation(number, time, time, "rejected", error=str(outcome))
    return Observation(number, time, time, "scored", outcome)
