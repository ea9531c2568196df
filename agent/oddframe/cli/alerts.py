from dataclasses import asdict

import click

from oddframe.cli.options import db_option, since_option
from oddframe.cli.output import format_option, print_rows
from oddframe.records import Alert
from oddframe.text import iso

_COLUMNS = ("rule", "kind", "source", "state", "started_at", "resolved_at", "reason", "evidence")


@click.command("alerts")
@db_option
@click.option("--state", type=click.Choice(["firing", "resolved"]), help="Only alerts in this state.")
@click.option("--source", help="Only this source's.")
@since_option
@format_option
def command(db: str, state: str | None, source: str | None, since: float | None, form: str) -> None:
    """List alerts, newest first."""
    from oddframe.store import alerts, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        if source is not None:
            sources.named(connection, source)
        found = alerts.listing(connection, state=state, source=source, since=since)
    more = {"table": (), "csv": ("id", "ending"), "jsonl": ("id", "also", "frames", "ending")}[form]
    rows = [row(each.alert) | {"ending": each.ending} for each in found]
    if form == "table":
        rows = [each | {"state": each["ending"] or each["state"]} for each in rows]
    print_rows((*_COLUMNS, *more), rows, form)


def row(alert: Alert) -> dict[str, object]:
    return asdict(alert) | {
        "state": alert.state,
        "started_at": iso(alert.started_at),
        "resolved_at": iso(alert.resolved_at),
        "frames": [frame.frame_id for frame in alert.frames],
    }
