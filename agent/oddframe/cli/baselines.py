import time
from pathlib import Path
from typing import Any

import click

from oddframe.cli.options import FILE, PATH, db_option, sources_argument
from oddframe.cli.output import format_option, print_rows, writing
from oddframe.errors import BaselineError
from oddframe.text import iso

_besides = click.option("--besides", is_flag=True, help="Keep the source's present normals as well.")
_if_version = click.option(
    "--if-version", "version", type=int, help="Refuse unless each source is still at this version."
)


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
@_if_version
@db_option
def import_(file: Path, names: tuple[str, ...], db: str, **options: Any) -> None:
    """Hold sources to the baseline in a file. They need not have sent a frame yet."""
    from oddframe.baselines.file import Baseline
    from oddframe.baselines.lifecycle import adopt
    from oddframe.baselines.stored import change, store_baseline
    from oddframe.store import sources
    from oddframe.store.database import Database

    baseline = Baseline.load(file)
    with Database(db, create=True) as database, database.write() as connection:
        sources.register(connection, list(names), time.time())
        store_baseline(connection, baseline)
        for name in dict.fromkeys(names):
            change(
                connection,
                sources.named(connection, name).id,
                adopt,
                baseline.hash,
                origin="imported",
                **options,
            )
    click.echo(f"{baseline.hash} is now normal for {', '.join(names)}.", err=True)


@command.command("accept")
@sources_argument
@_besides
@_if_version
@db_option
def accept(**arguments: Any) -> None:
    """Take what sources look like from now on as normal."""
    _change("accept", **arguments)


@command.command("reset")
@sources_argument
@_if_version
@db_option
def reset(**arguments: Any) -> None:
    """Drop sources' normals, so that they warm up again. For baselines that can no longer be loaded."""
    _change("reset", **arguments)


@command.command("call-off")
@sources_argument
@click.option("--if-attempt", "attempt", type=int, help="Refuse unless each source is still at this attempt.")
@db_option
def call_off(**arguments: Any) -> None:
    """Stop learning a new baseline. This never withdraws one that is in use."""
    _change("call_off", **arguments)


@command.command("rollback")
@sources_argument
@_if_version
@db_option
def rollback(**arguments: Any) -> None:
    """Undo the last change to sources' normals. Without --if-version, one that is being learnt is called off."""
    _change("roll_back", **arguments)


def _change(step: str, names: tuple[str, ...], db: str, **options: Any) -> None:
    """Takes a step of the life cycle for all the sources, or for none."""
    from oddframe.baselines import lifecycle
    from oddframe.baselines.stored import change
    from oddframe.store import sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        ids = [sources.named(connection, name).id for name in dict.fromkeys(names)]
        lives = [change(connection, each, getattr(lifecycle, step), **options) for each in ids]
    for life in lives:
        held = f"is held to version {life.version}: {', '.join(life.baselines)}"
        click.echo(
            f"{life.name} {held if life.baselines else 'has no baseline, and is not scored'}.", err=True
        )
        if life.learning:
            click.echo(
                f"Attempt {life.attempt} learns from its next frames; see `oddframe sources`.", err=True
            )
