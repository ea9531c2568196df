"""Single named values."""

from typing import Any

import sqlalchemy as sa

from oddframe.store.database import upsert
from oddframe.store.tables import metadata

REFUSED_SETTINGS = "refused settings"
"""`{"at": time, "error": text}` for as long as the agent runs on older settings than its file holds."""
WITHOUT_FEATURES = "without features"
"""By source, why it lacks the pretrained features that it should have."""


def get(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(sa.select(metadata.c.value).where(metadata.c.name == name))


def put(connection: sa.Connection, name: str, value: object) -> None:
    upsert(connection, metadata, [{"name": name, "value": value}])


def remove(connection: sa.Connection, name: str) -> None:
    connection.execute(metadata.delete().where(metadata.c.name == name))
