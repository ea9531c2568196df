"""The --export of `top` and `alerts`."""

from collections.abc import Mapping
from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.output import progress_bars, writing
from oddframe.text import printable

_MOST_PROBLEMS = 5
_FORMS = {
    "original": "originals",
    "masked": "at full size with their masks",
    "thumbnail": "as thumbnails only",
    "none": "with no picture",
}

export_option = click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the original images, and labels.csv for `oddframe mark --csv`, to this new folder. "
    "Give the agent's --config too, so that messages are opened as the agent opens them.",
)
kafka_option = click.option(
    "--kafka", metavar="HOST:PORT", help="Where --export finds the frames that came by Kafka."
)


def hand_over(db: str, frames: Mapping[int, Mapping[str, object]], folder: Path, kafka: str | None) -> None:
    """`frames` has further columns for each, and is in the sheet's order."""
    from oddframe.api.exports import export
    from oddframe.cli.logs import start_logging
    from oddframe.reports.sheet import NAME
    from oddframe.store.database import Database

    start_logging(level="error")
    with Database(db) as database, writing(folder), progress_bars() as bars:
        task = bars.add_task("Exporting", total=len(frames))
        forms, problems = export(database, frames, folder, settings(), kafka, lambda: bars.advance(task))
    counts = ", ".join(f"{count} {_FORMS[form]}" for form, count in forms.most_common())
    click.echo(f"Wrote {folder / NAME}. Of {forms.total()} frames: {counts or 'none'}.", err=True)
    for problem, count in problems.most_common(_MOST_PROBLEMS):
        click.echo(f"  {count} {printable(problem)}", err=True)
    if len(problems) > _MOST_PROBLEMS:
        click.echo("  The column `note` has the other reasons.", err=True)
