from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import device_option
from oddframe.cli.output import format_option, print_rows
from oddframe.errors import ImageError, InputError


@click.command("explain")
@click.argument("image", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--baseline", required=True, type=click.Path(path_type=Path), help="A file that `fit` wrote.")
@click.option(
    "--out", default="heat.png", type=click.Path(dir_okay=False, path_type=Path), help="The PNG to write."
)
@device_option
@format_option
def command(image: Path, baseline: Path, out: Path, device: str, form: str) -> None:
    """Say why an image is odd, and draw where the model was surprised."""
    from oddframe.imaging.prepare import prepare
    from oddframe.imaging.thumbnail import thumbnail
    from oddframe.scoring.baseline import Baseline
    from oddframe.scoring.heatmap import heat_map
    from oddframe.scoring.verdict import verdict

    if out.exists() and any(given.exists() and out.samefile(given) for given in (image, baseline)):
        raise InputError(f"--out {out} would overwrite an input; choose another name")
    loaded, limits = Baseline.load(baseline), settings().images
    try:
        views = prepare(image, loaded.recipe, limits)
        picture = thumbnail(image, limits, loaded.recipe.mask)
    except ImageError as error:
        raise ImageError(f"{image}: {error}") from error

    from oddframe.scoring.scorer import Scorer

    scorer = Scorer(loaded, device)
    (score,) = scorer.score([views])
    if isinstance(score, ImageError):
        raise ImageError(f"{image}: {score}")
    try:
        out.write_bytes(heat_map(picture, scorer.heat([views])[0].tobytes()))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    scene, said = score.scene, verdict(score, loaded.norms)
    row = {"id": str(image), "nll": scene.nll, "complexity": scene.complexity, "s": scene.s}
    row |= {"surprise": score.surprise, "reason": said.reason, "evidence": said.evidence}
    print_rows(list(row), [row], form)
    click.echo(f"Wrote {out}.", err=True)
