import click

from oddframe.cli.options import db_option
from oddframe.cli.output import format_option, print_rows
from oddframe.text import iso

_COLUMNS = ("label", "source", "frame", "event_time", "surprise", "s", "alert", "marked_at")


@click.command("marks")
@db_option
@click.option("--source", help="Only this source's.")
@format_option
def command(db: str, source: str | None, form: str) -> None:
    """List the marked frames, newest first."""
    from oddframe.store import marks, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        found = marks.listing(
            connection, source_id=None if source is None else sources.named(connection, source).id
        )
    rows = (
        {"label": mark.label, "source": name, "frame": mark.frame_id, "alert": mark.alert_id}
        | {"event_time": iso(mark.event_time), "marked_at": iso(mark.marked_at)}
        | {score: mark.channels.get(score) for score in ("surprise", "s")}
        for mark, name in found
    )
    print_rows(_COLUMNS, rows, form)
