"""What the rules remember of each source between one pass and the next."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oddframe.store.database import upsert
from oddframe.store.tables import episodes, rule_states


def load(connection: sa.Connection, source_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    query = rule_states.select().where(rule_states.c.source_id.in_(source_ids))
    return {row["source_id"]: dict(row) for row in connection.execute(query).mappings()}


def save(
    connection: sa.Connection, rows: Sequence[Mapping[str, Any]], runs: Sequence[Mapping[str, Any]]
) -> None:
    upsert(connection, rule_states, rows)
    upsert(connection, episodes, runs)
