"""A source's frames at either end of a span of time."""

from typing import Any

import sqlalchemy as sa

from oddframe.records import Observation
from oddframe.store.observations import COLUMNS, observation
from oddframe.store.tables import frames


def first(
    connection: sa.Connection, source_id: int, since: float | None, until: float | None, count: int
) -> list[Observation]:
    """In event time."""
    query = _within(source_id, since, until).order_by(frames.c.event_time, frames.c.id)
    return [observation(row) for row in connection.execute(query.limit(count))]


def last(
    connection: sa.Connection, source_id: int, since: float | None, until: float | None, count: int
) -> list[Observation]:
    """In event time."""
    query = _within(source_id, since, until).order_by(frames.c.event_time.desc(), frames.c.id.desc())
    return [observation(row) for row in connection.execute(query.limit(count))][::-1]


def _within(source_id: int, since: float | None, until: float | None) -> Any:
    query = sa.select(*COLUMNS).where(frames.c.source_id == source_id)
    query = query if since is None else query.where(frames.c.event_time >= since)
    return query if until is None else query.where(frames.c.event_time <= until)
