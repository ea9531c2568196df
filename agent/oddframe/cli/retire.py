import click

from oddframe.cli.options import db_option, sources_argument


@click.command("retire")
@sources_argument
@db_option
def command(names: tuple[str, ...], db: str) -> None:
    """Stop expecting frames from sources. Their scores and baselines stay, and a new frame brings one back."""
    from oddframe.store import sources
    from oddframe.store.database import Database

    with Database(db) as database, database.write() as connection:
        for name in names:
            sources.update(connection, sources.named(connection, name).id, retired=True)
    click.echo("A running agent resolves their alerts within seconds.", err=True)
