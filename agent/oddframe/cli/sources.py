import click

from oddframe.cli.options import db_option
from oddframe.cli.output import format_option, print_rows
from oddframe.text import iso

_STATUSES = ("scored", "rejected", "skipped", "warming")
_LIFE = ("version", "attempt", "phase")
_COLUMNS = ("source", "state", "last_seen", *_STATUSES, "normals", *_LIFE, "note")


@click.command("sources")
@db_option
@format_option
def command(db: str, form: str) -> None:
    """List the sources, with their states and counts of frames."""
    from oddframe.store import metadata, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        overview, totals = sources.overview(connection), sources.totals(connection)
        lacking = metadata.get(connection, metadata.WITHOUT_FEATURES) or {}
    notes = {name: f"no pretrained features: {reason}" for name, reason in lacking.items()}
    rows = (
        {"source": each.source.name, "state": each.state, "last_seen": iso(each.last_seen)}
        | totals.get(each.source.id, dict.fromkeys(_STATUSES, 0))
        | {
            "normals": len(each.source.baselines),
            **{name: getattr(each.source, name) for name in _LIFE},
            "note": each.source.problem
            or (each.learning and f"learning: {each.collected} frames collected")
            or notes.get(each.source.name),
        }
        for each in overview
    )
    print_rows(_COLUMNS, rows, form)
