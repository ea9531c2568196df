from pathlib import Path

import click

from oddframe.cli.options import FILE, baseline_option, device_option
from oddframe.cli.output import check_output, writing


@click.command("sample")
@baseline_option
@click.option("--out", required=True, type=FILE, help="The PNG to write.")
@click.option("--count", default=16, type=click.IntRange(1, 256), help="How many images to draw.")
@click.option(
    "--seed", default=0, type=click.IntRange(0, 2**63 - 1), help="The same seed draws the same ones."
)
@device_option
def command(baseline: Path, out: Path, count: int, seed: int, device: str) -> None:
    """Draw images from a baseline's model. They show what it has learnt."""
    from oddframe.baselines.file import Baseline

    check_output(out, [baseline])
    loaded = Baseline.load(baseline)

    from oddframe.api.samples import sample_grid

    grid = sample_grid(loaded, count, seed, device)
    with writing(out):
        grid.save(out, "PNG")
