from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import baseline_option, device_option, images_argument
from oddframe.cli.output import format_option, print_rows
from oddframe.errors import ImageError
from oddframe.records import Payload, Score

_COLUMNS = ("id", "nll", "complexity", "s", "surprise", "error")


@click.command("score")
@images_argument
@baseline_option
@device_option
@format_option
def command(images: tuple[Path, ...], baseline: Path, device: str, form: str) -> None:
    """Score IMAGES, or the frames of videos, against a baseline: a row for each, in order.

    nll, complexity and s are in bits per dimension. A surprise of 2 means that one normal image in 100 is as odd.
    """
    from oddframe.baselines.file import Baseline
    from oddframe.imaging.inputs import find_files, with_frames
    from oddframe.imaging.pool import Pool

    loaded, found = Baseline.load(baseline), find_files(images, partial(click.echo, err=True))

    from oddframe.baselines.scorer import Scorer, score_images

    scorer, names = Scorer(loaded, device), deque[str]()

    def each_image() -> Iterator[Payload | Path]:
        for name, image in with_frames(found, settings().video.fps):
            names.append(name)
            yield image

    with Pool(settings().images) as pool:
        outcomes = score_images(each_image(), scorer, pool)
        print_rows(_COLUMNS, (_row(names.popleft(), outcome) for outcome in outcomes), form)


def _row(name: str, outcome: Score | ImageError) -> dict[str, object]:
    if isinstance(outcome, ImageError):
        values: tuple[object, ...] = (name, None, None, None, None, str(outcome))
    else:
        scene = outcome.scene
        values = (name, scene.nll, scene.complexity, scene.s, outcome.surprise, None)
    return dict(zip(_COLUMNS, values, strict=True))
