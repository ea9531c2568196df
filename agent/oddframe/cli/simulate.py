from pathlib import Path

import click

from oddframe.cli.options import Number


@click.command("simulate")
@click.argument("kind", type=click.Choice(["camera", "uploads", "parts"]))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--count", type=click.IntRange(1, 100_000), default=100, help="How many pictures.")
@click.option("--fault", metavar="NAME", help="What is wrong with them. A wrong name lists the kind's.")
@click.option("--share", type=Number(0, 1), default=1.0, help="The share of them that has the fault.")
def command(kind: str, folder: Path, count: int, fault: str | None, share: float) -> None:
    """Add drawn pictures to a folder, to try the agent on.

    A camera films 10 frames a second. Each file's name says whether it is normal.
    """
    from oddframe.demo.simulation import simulate

    simulate(kind, folder, count, fault, share)
