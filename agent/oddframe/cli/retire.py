import click

from oddframe.cli.options import db_option, sources_argument
from oddframe.errors import InputError


@click.command("retire")
@sources_argument
@db_option
def command(names: tuple[str, ...], db: str) -> None:
    """Stop expecting frames from sources, by name or glob. Their scores and baselines stay.

    A new frame brings one back.
    """
    from oddframe.baselines.stored import retire
    from oddframe.config.base import matches
    from oddframe.store import sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        everyone = {source.name: source for source in sources.every(connection)}
        chosen = set()
        for pattern in names:
            # A source whose own name looks like a glob stands for itself alone.
            found = (
                [pattern] if pattern in everyone else [name for name in everyone if matches(name, pattern)]
            )
            if not found:
                raise InputError(f"there is no source called {pattern!r}; `oddframe sources` lists them")
            chosen.update(found)
        for name in chosen:
            retire(connection, everyone[name].id)
    click.echo(f"Retired {len(chosen)}. A running agent resolves their alerts within seconds.", err=True)
