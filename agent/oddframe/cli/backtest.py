from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import db_option, device_option, since_option, until_option
from oddframe.cli.output import format_option, print_rows, progress_bars
from oddframe.errors import ImageError
from oddframe.records import Alert, Observation, Payload, Score
from oddframe.text import iso

_COLUMNS = ("rule", "kind", "reason", "fired_frame", "resolved_frame")
_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".h264", ".mjpeg")
_DEFAULT_FPS = 10.0


@click.command("backtest")
@click.argument("images", nargs=-1, type=click.Path(path_type=Path))
@click.option("--baseline", type=click.Path(path_type=Path), help="What IMAGES are scored against.")
@click.option(
    "--fps",
    type=click.FloatRange(1e-5, 1e6),
    help="Frames a second, for rules with a duration.  [default: a video's own, else 10]",
)
@click.option("--source", help="The name that rules see IMAGES under; or the one stored source to replay.")
@db_option
@since_option
@until_option
@device_option
@format_option
def command(
    images: tuple[Path, ...],
    baseline: Path | None,
    fps: float | None,
    source: str | None,
    db: str,
    since: float | None,
    until: float | None,
    device: str,
    form: str,
) -> None:
    """List the alerts that the rules would have raised. Nothing is stored or sent.

    IMAGES, which may include video files, are replayed in order as one source. Without IMAGES, the scores in
    the database are. Frames are numbered from 0.
    """
    if fps is not None and math.isnan(fps):
        raise click.BadParameter("it must be a number", param_hint="--fps")
    if not images:
        alerts = _replay_stored(db, source, since, until)
    elif baseline is None:
        raise click.UsageError("IMAGES need a --baseline to be scored against; `oddframe fit` makes one")
    else:
        alerts = _replay_files(images, baseline, fps, source or images[0].resolve().stem, device)
    stored = () if images else ("source", "started_at", "resolved_at")
    print_rows(
        (*_COLUMNS, *stored, "evidence", *(["also"] if form == "jsonl" else [])), map(_row, alerts), form
    )


def _row(alert: Alert) -> dict[str, object]:
    return asdict(alert) | {"started_at": iso(alert.started_at), "resolved_at": iso(alert.resolved_at)}


def _replay_stored(db: str, source: str | None, since: float | None, until: float | None) -> list[Alert]:
    from oddframe.rules.backtest import backtest_together
    from oddframe.rules.norms import Norms
    from oddframe.store import baselines, observations, sources
    from oddframe.store.database import Database

    with Database(db) as database:
        if source is not None:
            with database.read() as connection:
                sources.named(connection, source)

        def norms(digest: str) -> Norms:
            return Norms.model_validate(baselines.norms(database, digest))

        def numbered(name: str) -> Iterator[Observation]:
            for number, seen in enumerate(observations.stored(database, name, since, until)):
                yield replace(seen, frame_id=number)

        names = observations.source_names(database) if source is None else [source]
        return backtest_together(settings().rules, norms, {name: numbered(name) for name in names})


def _replay_files(
    paths: Sequence[Path], baseline: Path, fps: float | None, source: str, device: str
) -> list[Alert]:
    from oddframe.imaging.inputs import find_images
    from oddframe.imaging.pool import Pool
    from oddframe.rules.backtest import backtest
    from oddframe.scoring.baseline import Baseline

    loaded, config = Baseline.load(baseline), settings()
    # Found first, so that a mistyped path is refused before the others have been scored.
    inputs = [path if _is_video(path) else [image for _, image in find_images([path])] for path in paths]
    for rule in config.rules:
        if not rule.selects(source):
            click.echo(
                f"The rule {rule.name!r} does not select the source {source!r}; see --source.", err=True
            )

    from oddframe.scoring.scorer import Scorer, score_images

    scorer, times = Scorer(loaded, device), deque[float]()

    def frames() -> Iterator[Payload | Path]:
        for time, image in _timed(inputs, fps):
            times.append(time)
            yield image

    with Pool(config.images) as pool, progress_bars() as bars:
        total = (
            None
            if any(map(_is_video, paths))
            else sum(len(each) for each in inputs if isinstance(each, list))
        )
        outcomes = bars.track(score_images(frames(), scorer, pool), total, description="Replaying")
        observations = (
            _observed(number, times.popleft(), outcome) for number, outcome in enumerate(outcomes)
        )
        return backtest(config.rules, lambda _: loaded.norms, source, observations)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES and path.is_file()


def _timed(
    inputs: Iterable[Path | list[Payload | Path]], fps: float | None
) -> Iterator[tuple[float, Payload | Path]]:
    """Each input starts one frame after the last has ended."""
    from oddframe.imaging.inputs import video_frames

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
