"""Single named values."""

from typing import Any

import sqlalchemy as sa

from oddframe.store.database import upsert
from oddframe.store.tables import facts


def get(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(sa.select(facts.c.value).where(facts.c.name == name))


def put(connection: sa.Connection, name: str, value: object) -> None:
    upsert(connection, facts, [{"name": name, "value": value}])
