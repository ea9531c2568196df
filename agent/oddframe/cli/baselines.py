import time
from pathlib import Path

import click

from oddframe.cli.options import FILE, PATH, db_option, sources_argument
from oddframe.cli.output import format_option, print_rows, writing
from oddframe.errors import BaselineError
from oddframe.text import iso

_besides = click.option("--besides", is_flag=True, help="Keep the source's present normals as well.")


@click.group("baselines")
def command() -> None:
    """Manage what counts as normal for each source. A running agent follows within seconds."""


@command.command("list")
@db_option
@click.option("--source", help="Only this source's.")
@format_option
def list_(db: str, source: str | None, form: str) -> None:
    """List each source's baselines, present and past."""
    from oddframe.store import baselines
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        listed = baselines.listing(connection, source)
    own = ("source", "version", "state", "baseline", "origin")
    rows = (
        {name: getattr(each, name) for name in own} | {"created_at": iso(each.created_at)} | each.summary
        for each in listed
    )
    print_rows((*own, "created_at", "model", "images"), rows, form)


@command.command("export")
@click.argument("which", metavar="SOURCE|HASH")
@click.option("--out", required=True, type=FILE, help="The file to write.")
@db_option
def export(which: str, out: Path, db: str) -> None:
    """Write a baseline to a file. Name its source, or the beginning of its hash."""
    from oddframe.store import baselines, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        hashes = next(
            (source.baselines for source in sources.every(connection) if source.name == which), [which]
        )
        if not hashes:
            raise BaselineError(f"{which} is still warming up, and has no baseline")
        if len(hashes) > 1:
            raise BaselineError(
                f"{which} has {len(hashes)} normals; name one by its hash, from `oddframe baselines list`"
            )
        content = baselines.content(connection, hashes[0])
    with writing(out):
        out.write_bytes(content)


@command.command("import")
@click.argument("file", type=PATH)
@sources_argument
@_besides
@db_option
def import_(file: Path, names: tuple[str, ...], besides: bool, db: str) -> None:
    """Hold sources to the baseline in a file. They need not have sent a frame yet."""
    from oddframe.baselines.file import Baseline
    from oddframe.baselines.stored import store_baseline
    from oddframe.store import baselines, sources
    from oddframe.store.database import Database

    baseline = Baseline.load(file)
    with Database(db, create=True) as database, database.write() as connection:
        store_baseline(connection, baseline)
        sources.register(connection, list(names), now := time.time())
        for name in names:
            source = sources.named(connection, name)
            baselines.activate(connection, source, baseline.hash, besides=besides, origin="imported", now=now)
    click.echo(f"{baseline.hash} is now normal for {', '.join(names)}.", err=True)


@command.command("accept")
@sources_argument
@_besides
@db_option
def accept(names: tuple[str, ...], besides: bool, db: str) -> None:
    """Take what sources look like from now on as normal."""
    from oddframe.store import baselines, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        for name in names:
            baselines.accept(connection, sources.named(connection, name), besides=besides)
    click.echo("The agent will learn from the next frames; `oddframe sources` shows how far it is.", err=True)


@command.command("reset")
@sources_argument
@db_option
def reset(names: tuple[str, ...], db: str) -> None:
    """Drop sources' normals, so that they warm up again. For baselines that can no longer be loaded."""
    from oddframe.store import baselines, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        for name in names:
            baselines.reset(connection, sources.named(connection, name))
    click.echo("The agent will learn from the next frames, and score none until then.", err=True)


@command.command("rollback")
@sources_argument
@db_option
def rollback(names: tuple[str, ...], db: str) -> None:
    """Undo the last change to sources' normals. One that is still being learnt is called off."""
    from oddframe.store import baselines, sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        normals = {
            name: baselines.roll_back(connection, sources.named(connection, name), time.time())
            for name in names
        }
    for name, hashes in normals.items():
        click.echo(f"{name} is held to {', '.join(hashes)}.", err=True)
