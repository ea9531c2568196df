from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import FILE, PATH, db_option, device_option
from oddframe.cli.output import check_output, progress_bars, writing
from oddframe.text import printable

if TYPE_CHECKING:
    from oddframe.reports.changes.case import Case

_SIDE = "FOLDER|FROM..TO"


@click.command("report")
@click.option("--alert", metavar="ID", help="Compare this alert's frames with those before it.")
@click.option("--source", help="Compare two windows of this source, and not two folders.")
@click.option("--before", metavar=_SIDE, help="The earlier images, or with --source a window such as 2d..1d.")
@click.option(
    "--after", metavar=_SIDE, help="The later ones. A window without its end, as in 1d.., runs to now."
)
@click.option("--out", type=FILE, default="report.html", help="Where to write the HTML file.")
@click.option(
    "--baseline", type=PATH, help="Score the folders with this.  [default: learn one from a part of --before]"
)
@db_option
@device_option
def command(
    alert: str | None,
    source: str | None,
    before: str | None,
    after: str | None,
    out: Path,
    baseline: Path | None,
    db: str,
    device: str,
) -> None:
    """Show what changed, in one HTML file: before and after an alert, or between two windows or folders.

    \b
    oddframe report --alert ID
    oddframe report --source uploads --before 8d..1d --after 1d..
    oddframe report --before ./january --after ./february
    """
    if bool(alert) == bool(before or after) or bool(before) != bool(after):
        raise click.UsageError("give either --alert, or both --before and --after")
    from oddframe.reports.changes import stored

    if before and after and source is None:
        check_output(out, [Path(before), Path(after), *filter(None, [baseline])])
        return _write(_of_folders(before, after, baseline, device), out)
    spans = [_span(text, flag) for text, flag in ((before, "--before"), (after, "--after")) if text]

    from oddframe.baselines.stored import stored_reference
    from oddframe.rules.limits import Limits
    from oddframe.store.database import Database

    def limits(digest: str) -> Limits:
        return Limits.of(stored_reference(database, digest))

    with Database(db) as database:
        check_output(out, [Path(db.removeprefix("sqlite:///"))])
        if alert:
            return _write(stored.around_alert(database, alert, limits), out)
        return _write(stored.of_windows(database, source or "", spans[0], spans[1], limits), out)


def _span(text: str, flag: str) -> tuple[float, float]:
    from oddframe.config.moment import parse_moment

    (since, dots, until), now = text.partition(".."), time.time()
    try:
        if not dots:
            raise ValueError(
                f"{text!r} is not a window; write it like 2d..1d, 1h.. or 2027-01-01..2027-01-08"
            )
        span = parse_moment(since, now) if since else 0.0, parse_moment(until, now) if until else now
        if span[0] >= span[1]:
            raise ValueError(f"{text!r} ends before it begins; put the earlier time first, as in 2d..1d")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=flag) from None
    return span


def _of_folders(before: str, after: str, baseline: Path | None, device: str) -> Case:
    from oddframe.baselines.file import Baseline
    from oddframe.imaging.inputs import find_images

    for given in (before, after):
        if ".." in given and "/" not in given and not Path(given).exists():
            raise click.UsageError(
                f"{printable(given)} does not exist; for a window of time, give --source too"
            )
    loaded = Baseline.load(baseline) if baseline else None
    earlier, later = (
        (given, find_images([Path(given)], settings().video.fps, lambda text: click.echo(text, err=True)))
        for given in (before, after)
    )

    from oddframe.reports.changes.folders import of_folders

    with progress_bars() as bars:
        task = bars.add_task("starting", total=1)

        def progress(stage: str, share: float) -> None:
            bars.update(task, description=stage, completed=share)

        return of_folders(earlier, later, loaded, settings(), device, progress)


def _write(case: Case, out: Path) -> None:
    from oddframe.reports.changes.comparison import compare
    from oddframe.reports.changes.file import render

    comparison = compare(case)
    page = render(comparison)
    with writing(out):
        out.write_text(page, "utf-8")
    for line in (*comparison.findings, *comparison.metadata, *comparison.notes, f"Wrote {out}."):
        click.echo(printable(line))
