from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddframe.budget import Budget
from oddframe.cli.configured import settings
from oddframe.cli.options import FILE, PATH, Number, device_option, images_argument
from oddframe.cli.output import check_output, progress_bars, writing
from oddframe.errors import FitError, ImageError
from oddframe.text import printable

if TYPE_CHECKING:
    from oddframe.baselines.file import Baseline
    from oddframe.kinds import Kind

_NAMED_UNREADABLE = 20
_OUTSIDE_SECONDS, _MARGIN = 1.5, 0.08
"""Of a budget: for Python to start and to end, and for a busy machine to be slower than foreseen."""


@click.command("fit")
@images_argument
@click.option("--out", required=True, type=PATH, help="Where to write the baseline.")
@click.option(
    "--model", default="local", type=click.Choice(["local", "glow", "pixelcnn"]), help="The likelihood model."
)
@click.option("--preset", default="default", help="The model's size and training schedule.")
@click.option(
    "--time-budget",
    type=Number(0, 10**9, min_open=True),
    metavar="SECONDS",
    help="End the whole command within this time, by training less.",
)
@click.option("--seed", default=0, type=click.IntRange(0, 2**32), help="The same seed repeats a fit.")
@click.option("--source", help="Apply this source's masks and [learn] settings.")
@click.option(
    "--kind",
    type=click.Choice(["camera", "uploads", "parts"]),
    help="What the images are.  [default: told from the images]",
)
@click.option(
    "--semantic/--no-semantic",
    default=None,
    help="Use a larger pretrained network, or none.  [default: a small one for uploads and parts]",
)
@click.option(
    "--backbone",
    metavar="NAME",
    help="A Hugging Face repository or a folder; implies --semantic.  [default: facebook/dinov2-small]",
)
@click.option(
    "--checkpoint",
    type=FILE,
    help="Save the training here every minute, and resume from it if it exists.",
)
@device_option
def command(
    images: tuple[Path, ...],
    out: Path,
    model: str,
    preset: str,
    time_budget: float | None,
    seed: int,
    source: str | None,
    kind: Kind | None,
    semantic: bool | None,
    backbone: str | None,
    checkpoint: Path | None,
    device: str,
) -> None:
    """Learn what normal looks like from IMAGES.

    IMAGES are files, folders, videos, or .npy and .npz stacks. Give a camera's frames in time order.
    """
    budget = Budget(time_budget and time_budget * (1 - _MARGIN) - _OUTSIDE_SECONDS)
    check_output(out, images)
    _check_replaceable(out)

    from oddframe.imaging.inputs import find_images

    found, unreadable = find_images(images, settings().video.fps, partial(click.echo, err=True)), 0

    from oddframe.baselines.file import DEFAULT_BACKBONE
    from oddframe.baselines.fitting.images import fit_images

    def pass_over(index: int, error: ImageError) -> None:
        nonlocal unreadable
        unreadable += 1
        if unreadable <= _NAMED_UNREADABLE:
            bars.console.out(printable(f"Passed over {found[index][0]}: {error}"), highlight=False)

    learn = settings().learn.of(source or "")
    with progress_bars() as bars:
        task = bars.add_task("starting", total=1)
        baseline = fit_images(
            [image for _, image in found],
            settings().images,
            source=source,
            model=model,
            preset=preset,
            time_budget=budget.limit,
            seed=seed,
            device=device,
            checkpoint=checkpoint,
            semantic=backbone or (DEFAULT_BACKBONE if semantic else None),
            features=semantic is None and learn.features,
            kind=kind or learn.kind,
            progress=lambda stage, share: bars.update(task, description=stage, completed=min(share, 0.999)),
            unreadable=pass_over,
        )
        bars.update(task, description="fitted", completed=1)
    baseline.save(out)
    click.echo("\n".join(_report(baseline, out, len(found), unreadable)))


def _check_replaceable(out: Path) -> None:
    """A baseline is saved under another name in the same folder, and then renamed."""
    with writing(out):
        if out.exists() and not out.is_file():
            raise FitError(f"cannot write {out}: it is not a plain file; give --out a file's name")
        tempfile.TemporaryFile(dir=out.parent).close()


def _report(baseline: Baseline, out: Path, given: int, unreadable: int) -> Iterator[str]:
    summary = baseline.summary
    yield f"Wrote {printable(str(out))} (baseline {baseline.hash[:12]})."
    kind = {"camera": "frames of one camera", "uploads": "unrelated images", "parts": "parts"}[summary.kind]
    yield f"{summary.images:,} {kind}, {summary.held_out:,} held out; {summary.scene.steps:,} training steps."
    if backbone := baseline.manifest.backbone:
        yield f"Pretrained features are from {printable(backbone.name)}."
    if summary.without_features:
        yield f"It has no pretrained features, and goes by pixels alone: {printable(summary.without_features)}."
    if unreadable:
        yield f"{unreadable:,} could not be read, and were passed over."
    if unused := given - unreadable - summary.images:
        yield f"{unused:,} more were not used: the time budget or the limit on images left them out."
    for name, view in (("scene", summary.scene), ("detail", summary.detail)):
        if view:
            lengths = ", ".join(f"{codec} {bits:.3f}" for codec, bits in view.lengths.items())
            yield f"Held-out {name} in bits/dim: NLL {view.nll:.3f}; {lengths}; S > 0 on {view.flagged:.1%}."
    margin = summary.scene.complexity - summary.scene.nll
    if summary.beats_compressors:
        yield f"The model beats the compressors by {margin:.3f} bits/dim."
    else:
        yield (
            f"The model does not beat the compressors (it is {-margin:.3f} bits/dim behind), so S > 0 says little "
            "of these images. Surprise is calibrated all the same. More images or more time may help."
        )
