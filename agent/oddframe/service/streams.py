"""Opens the input where the database says that it was left."""

import os
from collections.abc import Sequence
from pathlib import Path

from oddframe.config.settings import Settings
from oddframe.inputs.folder import FolderStream, storable
from oddframe.inputs.stream import Stream
from oddframe.store import metadata, watermarks
from oddframe.store.database import Database


def folder_stream(db: Database, settings: Settings, folder: Path) -> Stream:
    folder = folder.resolve()
    with db.read() as connection:
        known = watermarks.known_files(connection, storable(str(folder)).rstrip(os.sep) + os.sep)
        floors = watermarks.floors(connection)
    return FolderStream(folder, settings.batch, known, floors, settings.images.max_bytes)


def kafka_stream(
    db: Database,
    settings: Settings,
    servers: str,
    topics: Sequence[str],
    group: str | None,
    *,
    until_idle: bool,
) -> Stream:
    """The group is by default the database's own: offsets say what is stored, so they hold for one database only."""
    from oddframe.inputs.kafka import KafkaStream

    with db.read() as connection:
        group, floors = group or metadata.get(connection, "identity"), watermarks.floors(connection)
    return KafkaStream(
        servers, topics, group, settings.kafka_client, settings.batch, floors, report_drained=until_idle
    )
