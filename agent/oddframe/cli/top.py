from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from oddframe.cli.export import export_option, hand_over, kafka_option
from oddframe.cli.options import Name, db_option, since_option, until_option
from oddframe.cli.output import format_option, print_rows
from oddframe.text import iso

if TYPE_CHECKING:
    from oddframe.store.top import OddFrame

COLUMNS = (
    "source",
    "event_time",
    "surprise",
    "s",
    "nll",
    "complexity",
    "episode_frames",
    "copies",
    "frame",
    "id",
)


@click.command("top")
@db_option
@click.option("-k", type=click.IntRange(1, 100_000), default=10, help="How many rows.")
@click.option("--by", type=click.Choice(["surprise", "s"]), default="surprise", help="The score to rank by.")
@click.option("--source", "names", type=Name(), multiple=True, help="Only this source. May be repeated.")
@since_option
@until_option
@click.option(
    "--where",
    type=Name(),
    multiple=True,
    metavar="FIELD=VALUE",
    help="Only frames with this value in a field that `envelope.meta` stores. May be repeated: "
    "each field must then have one of the values given for it.",
)
@click.option(
    "--every-frame", is_flag=True, help="List every frame, and not one for each episode or set of copies."
)
@export_option
@kafka_option
@format_option
def command(
    db: str,
    k: int,
    by: Literal["surprise", "s"],
    names: tuple[str, ...],
    since: float | None,
    until: float | None,
    where: tuple[str, ...],
    every_frame: bool,
    export: Path | None,
    kafka: str | None,
    form: str,
) -> None:
    """List the oddest frames."""
    from oddframe.store import meta, sources
    from oddframe.store.database import Database
    from oddframe.store.top import top

    with Database(db) as database, database.read() as connection:
        for name in names:
            sources.named(connection, name)
        found = top(
            connection,
            k,
            by=by,
            names=names or None,
            since=since,
            until=until,
            where=meta.parse(where),
            every_frame=every_frame,
        )
    if export:
        counts = {
            each.frame: {"episode_frames": each.episode_frames, "copies": each.copies} for each in found
        }
        hand_over(db, counts, export, kafka)
    more = () if form == "table" else ("kafka_topic", "kafka_partition", "kafka_offset", "message_id")
    print_rows((*COLUMNS, *more), map(row, found), form)


def row(frame: "OddFrame") -> dict[str, object]:
    return {name: getattr(frame, name) for name in (*COLUMNS[:-1], "message_id")} | {
        "event_time": iso(frame.event_time),
        "id": frame.place,
        **frame.position.columns(),
    }
