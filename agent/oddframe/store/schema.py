"""Brings a database to this release's schema."""

import logging

import sqlalchemy as sa

from oddframe.detectors.channels import CHANNELS
from oddframe.errors import StoreError
from oddframe.store.tables import channels

REVISION = "0002"
"""The last migration, named here so that an up-to-date database opens without importing Alembic."""
VERSION_TABLE = "oddframe_version"


def revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.scalar(
        sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE))
    )
    return found


def upgrade(connection: sa.Connection, name: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "oddframe_migrations:")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = revision(connection)
    if found is not None and found not in known:
        raise StoreError(
            f"{name} has schema {found}, written by a newer oddframe than this one (schema {REVISION}); "
            "upgrade oddframe"
        )
    if found not in (None, REVISION):
        # Through `logging`, which writes to standard error even where no command has set up the log.
        logging.getLogger(__name__).warning(
            "Upgrading %s from schema %s. It can take a minute for each million frames; stopping loses nothing.",
            name,
            found,
        )
    command.upgrade(config, "head")
    connection.execute(channels.delete())
    stored = [(each.slot, channel, each.unit) for channel, each in CHANNELS.items() if each.slot is not None]
    connection.execute(channels.insert().values(stored))
