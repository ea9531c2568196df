from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import device_option


@click.command()
@click.argument("images", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Where to write the baseline.")
@click.option("--model", default="local", type=click.Choice(["local", "glow", "pixelcnn"]))
@click.option("--preset", default="default")
@click.option("--time-budget", type=float)
@click.option("--seed", default=0)
@device_option
def command(
    images: tuple[Path, ...],
    out: Path,
    model: str,
    preset: str,
    time_budget: float | None,
    seed: int,
    device: str,
) -> None:
    """Learn what normal looks like from IMAGES, in time order."""
    from oddframe.imaging.inputs import find_images
    from oddframe.imaging.pool import Pool
    from oddframe.imaging.prepared import Prepared
    from oddframe.imaging.recipe import Recipe
    from oddframe.scoring.fitting import fit

    recipe = Recipe.of(settings().images)
    with Pool(settings().images) as pool:
        outcomes = pool.map((image for _, image in find_images(images)), recipe)
        frames = [frame for frame in outcomes if isinstance(frame, Prepared)]
    baseline = fit(
        frames, recipe, model=model, preset=preset, time_budget=time_budget, seed=seed, device=device
    )
    baseline.save(out)
    click.echo(baseline.summary)
