import math
from pathlib import Path

import click

from oddframe.cli.options import device_option
from oddframe.errors import BaselineError, InputError

_GAP = 1
_ZOOM = 3


@click.command("sample")
@click.option("--baseline", required=True, type=click.Path(path_type=Path), help="A file that `fit` wrote.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The PNG to write."
)
@click.option("--count", default=16, type=click.IntRange(1, 256), help="How many images to draw.")
@click.option("--seed", default=0, type=click.IntRange(0, 2**63 - 1))
@device_option
def command(baseline: Path, out: Path, count: int, seed: int, device: str) -> None:
    """Draw images from a baseline's model, to see what it has learned."""
    from oddframe.scoring.baseline import Baseline

    loaded = Baseline.load(baseline)
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no folder {out.parent}")

    import torch
    from PIL import Image

    from oddframe_models.density import SIDE
    from oddframe_models.errors import ModelError
    from oddframe_models.families import restore
    from oddframe_models.inference import pick_device

    try:
        model = restore(loaded.summary.model, loaded.manifest.size, loaded.part("model")).to(
            pick_device(device)
        )
    except ModelError as error:
        raise BaselineError(str(error)) from error
    images = model.sample(count, torch.Generator().manual_seed(seed)).permute(0, 2, 3, 1).cpu().numpy()

    columns, pitch = math.ceil(math.sqrt(count)), SIDE + _GAP
    grid = Image.new("RGB", (columns * pitch + _GAP, math.ceil(count / columns) * pitch + _GAP), "white")
    for place, image in enumerate(images):
        grid.paste(Image.fromarray(image), (place % columns * pitch + _GAP, place // columns * pitch + _GAP))
    try:
        grid.resize((grid.width * _ZOOM, grid.height * _ZOOM), Image.Resampling.NEAREST).save(out, "PNG")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; choose another path") from error
