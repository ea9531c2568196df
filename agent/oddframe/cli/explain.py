from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import FILE, baseline_option, device_option
from oddframe.cli.output import check_output, format_option, print_rows, writing
from oddframe.errors import ImageError


@click.command("explain")
@click.argument("image", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@baseline_option
@click.option("--out", default="heat.png", type=FILE, help="The PNG to write.")
@device_option
@format_option
def command(image: Path, baseline: Path, out: Path, device: str, form: str) -> None:
    """Say why an image is odd, and draw its heat map."""
    from oddframe.baselines.file import Baseline
    from oddframe.baselines.verdict import verdict
    from oddframe.imaging.prepare import prepare
    from oddframe.imaging.thumbnail import thumbnail
    from oddframe.reports.heatmap import heat_map
    from oddframe.rules.limits import Limits

    check_output(out, [image, baseline])
    loaded, limits = Baseline.load(baseline), settings().images
    try:
        views = prepare(image, loaded.preprocessing.with_look(), limits)
        picture = thumbnail(image, limits, loaded.preprocessing.mask)
    except ImageError as error:
        raise ImageError(f"{image}: {error}") from error

    from oddframe.baselines.scorer import Scorer

    scorer = Scorer(loaded, device)
    (score,) = scorer.score([views])
    if isinstance(score, ImageError):
        raise ImageError(f"{image}: {score}")
    with writing(out):
        out.write_bytes(heat_map(picture, scorer.heat([views])[0].tobytes()))
    scene, said = score.scene, verdict(score, Limits.of(loaded.reference))
    row = {"id": str(image), "nll": scene.nll, "complexity": scene.complexity, "s": scene.s}
    row |= {"surprise": score.surprise, "reason": said.reason, "evidence": said.evidence}
    print_rows(list(row), [row], form)
    click.echo(f"Wrote {out}.", err=True)
