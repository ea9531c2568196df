from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from oddframe.cli.options import Name, db_option, since_option, until_option
from oddframe.cli.output import format_option, print_rows, writing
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
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write thumbnails and labels.csv to this new folder.",
)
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
    form: str,
) -> None:
    """List the oddest frames."""
    from oddframe.store import meta, pictures, sources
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
            _export(export, found, (pictures.image(connection, frame.frame) for frame in found))
    more = () if form == "table" else ("kafka_topic", "kafka_partition", "kafka_offset", "message_id")
    print_rows((*COLUMNS, *more), map(row, found), form)


def row(frame: "OddFrame") -> dict[str, object]:
    return {name: getattr(frame, name) for name in (*COLUMNS[:-1], "message_id")} | {
        "event_time": iso(frame.event_time),
        "id": frame.place,
        **frame.position.columns(),
    }


def _export(folder: Path, found: "list[OddFrame]", images: Iterable[bytes | None]) -> None:
    sheet = folder / "labels.csv"
    if sheet.exists():
        raise click.ClickException(f"{sheet} exists and may hold labels; export to another folder")
    rows = []
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for frame, image in zip(found, images, strict=True):
            name = None
            if image:
                name = f"{frame.frame}.png" if image[1:4] == b"PNG" else f"{frame.frame}.jpg"
                (folder / name).write_bytes(image)
            rows.append(row(frame) | {"picture": name, "label": None})
        # With a byte-order mark, without which Excel does not read it as UTF-8.
        with sheet.open("w", encoding="utf-8-sig", newline="") as file:
            print_rows(("picture", "label", *COLUMNS, "message_id"), rows, "csv", file)
    click.echo(f"Wrote {sheet} and {sum(bool(each['picture']) for each in rows)} pictures.", err=True)
