"""The receivers whose last delivery failed, and why."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from oddframe.store.database import insert
from oddframe.store.tables import failures, outbox


class Failure(NamedTuple):
    receiver: str
    since: float
    error: str
    waiting: int
    """Notifications that will be tried again. With none, what failed has been given up."""


def listing(connection: sa.Connection) -> list[Failure]:
    waiting = sa.select(sa.func.count()).where(outbox.c.receiver == failures.c.receiver).scalar_subquery()
    query = sa.select(failures.c.receiver, failures.c.since, failures.c.error, waiting).order_by(
        failures.c.receiver
    )
    return [Failure(*row) for row in connection.execute(query)]


def note(
    connection: sa.Connection, receiver: str, error: str, now: float, not_before: float | None = None
) -> None:
    latest = {"error": error, "not_before": not_before}
    first = insert(connection, failures).values(receiver=receiver, since=now, **latest)
    connection.execute(first.on_conflict_do_update(index_elements=failures.primary_key, set_=latest))


def clear(connection: sa.Connection, receiver: str) -> None:
    connection.execute(failures.delete().where(failures.c.receiver == receiver))


def keep_only(connection: sa.Connection, receivers: Collection[str]) -> None:
    connection.execute(failures.delete().where(failures.c.receiver.not_in(receivers)))
