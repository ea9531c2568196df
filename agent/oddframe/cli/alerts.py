from dataclasses import asdict
from pathlib import Path

import click

from oddframe.cli.export import export_option, hand_over, kafka_option
from oddframe.cli.options import db_option, since_option
from oddframe.cli.output import format_option, print_rows
from oddframe.errors import InputError
from oddframe.records import Alert
from oddframe.text import iso

_COLUMNS = ("rule", "kind", "source", "state", "started_at", "resolved_at", "reason", "evidence")
_SHORT_ID = 8


@click.command("alerts")
@click.argument("alert_id", metavar="[ID]", required=False)
@db_option
@click.option("--state", type=click.Choice(["firing", "resolved"]), help="Only alerts in this state.")
@click.option("--source", help="Only this source's.")
@since_option
@export_option
@kafka_option
@format_option
def command(
    alert_id: str | None,
    db: str,
    state: str | None,
    source: str | None,
    since: float | None,
    export: Path | None,
    kafka: str | None,
    form: str,
) -> None:
    """List alerts, newest first, or export the frames that show one.

    The first few characters of an ID are enough.
    """
    if export and not alert_id:
        raise click.UsageError("name the alert to export, like `alerts 3fa9c2d1 --export FOLDER`")
    from oddframe.store import alerts, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        if source is not None:
            sources.named(connection, source)
        if alert_id:
            from oddframe.baselines import alert_frames

            found = [alert_frames.named(connection, alert_id)]
            frames = alert_frames.of(connection, found[0].alert) if export else []
        else:
            found, frames = alerts.listing(connection, state=state, source=source, since=since), []
    if export and not frames:
        raise InputError(f"alert {alert_id} has no frames, or they have expired")
    if export:
        hand_over(db, {each.seen.frame_id: {} for each in frames}, export, kafka)
    columns = {
        "table": ("id", *_COLUMNS),
        "csv": (*_COLUMNS, "id", "ending"),
        "jsonl": (*_COLUMNS, "id", "also", "frames", "ending"),
    }
    rows = [row(each.alert) | {"ending": each.ending} for each in found]
    if form == "table":
        rows = [
            each | {"state": each["ending"] or each["state"], "id": str(each["id"])[:_SHORT_ID]}
            for each in rows
        ]
    print_rows(columns[form], rows, form)


def row(alert: Alert) -> dict[str, object]:
    return asdict(alert) | {
        "state": alert.state,
        "started_at": iso(alert.started_at),
        "resolved_at": iso(alert.resolved_at),
        "frames": [frame.frame_id for frame in alert.frames],
    }
