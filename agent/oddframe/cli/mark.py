from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from oddframe.cli.options import db_option
from oddframe.errors import InputError

if TYPE_CHECKING:
    from oddframe.reports.sheet import Entry

_FRAME = click.IntRange(1, 2**53 - 1)


@click.command("mark")
@click.argument("label", required=False, type=click.Choice(["fine", "odd", "undo"]))
@click.argument("frames", nargs=-1, type=_FRAME)
@click.option("--alert", metavar="ID", help="Mark the frames that show this alert.")
@click.option(
    "--csv",
    "path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An exported labels.csv, with fine, odd or undo in its column `label`. Blank rows stay as they are.",
)
@db_option
def command(
    label: Literal["fine", "odd", "undo"] | None,
    frames: tuple[int, ...],
    alert: str | None,
    path: Path | None,
    db: str,
) -> None:
    """Mark frames or an alert as fine or really odd, or undo that.

    What is fine joins the source's reference, so frames like it raise no alert. FRAMES are the numbers in the
    column `frame` of `top`.
    """
    if [bool(frames), bool(alert), bool(path)].count(True) != 1 or bool(label) == bool(path):
        raise click.UsageError(
            "write it like `mark fine 812 907`, `mark odd --alert ID` or `mark --csv labels.csv`"
        )
    from oddframe.baselines.marking import mark_alert, mark_frames
    from oddframe.reports import sheet
    from oddframe.store.database import Database

    entries, given = _entries(path) if path else [], None if label == "undo" else label
    with Database(db) as database, database.write() as connection:
        if alert:
            done = mark_alert(connection, alert, given)
        else:
            done = mark_frames(
                connection, sheet.labels(connection, entries, str(path)) | dict.fromkeys(frames, given)
            )
        if done.expired and (frames or len(done.expired) == len(entries)):
            raise InputError(f"there is no frame {done.expired[0]}; it may have expired. Nothing was marked")
    click.echo(
        f"Changed the marks of {done.frames} frames. A running agent follows within seconds.", err=True
    )
    if done.expired:
        click.echo(
            f"Passed over {len(done.expired)} that have expired; the first is {done.expired[0]}.", err=True
        )
    if done.caveat:
        click.echo(done.caveat, err=True)


def _entries(path: Path) -> list[Entry]:
    from oddframe.reports import sheet

    try:
        with path.open("rb") as file:
            content = file.read(sheet.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > sheet.MAX_BYTES:
        raise InputError(f"{path} has more than {sheet.MAX_BYTES:,} bytes, so it is no exported sheet")
    if not (entries := sheet.read(content, str(path))):
        raise InputError(f"no row of {path} has a label; write fine, odd or undo in that column")
    return entries
