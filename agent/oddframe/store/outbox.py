"""Notifications that wait to be delivered. Each is written in the transaction that changed its alert."""

import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oddframe.store.tables import outbox

State = Literal["firing", "resolved", "report"]

_MAX_GROUP = 200
# A group stays open while alerts keep joining it, but for no more than this many waits.
_MAX_WAITS = 6
# Long enough for any receiver's timeout, after which another replica may take over.
_LEASE = 60.0


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    receiver: str
    state: State
    alerts: list[dict[str, Any]]
    created_at: float
    attempts: int = 0


_ENTRY = outbox.c[tuple(Entry.__dataclass_fields__)]


def post(
    connection: sa.Connection, receiver: str, state: State, alert: Mapping[str, Any], now: float, wait: float
) -> None:
    """Add the alert to the receiver's notification that has not left yet, or begin one. Needs the rules' lock."""
    unsent = (outbox.c.receiver == receiver) & (outbox.c.state == state) & (outbox.c.attempts == 0)
    newest = sa.select(*_ENTRY).where(unsent).order_by(outbox.c.created_at.desc()).limit(1)
    row = connection.execute(newest.with_for_update()).first()
    if row is not None and len(row.alerts) < _MAX_GROUP:
        due = min(now + wait, row.created_at + _MAX_WAITS * wait)
        connection.execute(
            outbox.update().where(outbox.c.id == row.id).values(alerts=[*row.alerts, alert], due_at=due)
        )
    else:
        entry = Entry(str(uuid.uuid4()), receiver, state, [dict(alert)], now)
        connection.execute(outbox.insert(), asdict(entry) | {"due_at": now + wait})


def revise(connection: sa.Connection, alert: Mapping[str, Any]) -> None:
    """Bring the alert up to date in the notifications of its firing that have not left yet."""
    unsent = sa.select(outbox.c.id, outbox.c.alerts).where(outbox.c.state == "firing", outbox.c.attempts == 0)
    for entry_id, listed in connection.execute(unsent.with_for_update()).all():
        if any(other["id"] == alert["id"] for other in listed):
            revised = [alert if other["id"] == alert["id"] else other for other in listed]
            connection.execute(outbox.update().where(outbox.c.id == entry_id).values(alerts=revised))


def due(connection: sa.Connection, now: float) -> set[str]:
    """The receivers for which something is due."""
    return set(connection.scalars(sa.select(outbox.c.receiver).where(outbox.c.due_at <= now)))


def claim(connection: sa.Connection, receiver: str, now: float) -> Entry | None:
    """Lease the oldest due notification. One that resolves an alert waits for the one that fires it."""
    mine = sa.select(outbox).where(outbox.c.receiver == receiver).order_by(outbox.c.created_at)
    rows = connection.execute(mine).all()
    unannounced = {alert["id"] for row in rows if row.state == "firing" for alert in row.alerts}
    for row in rows:
        if row.due_at > now or (
            row.state == "resolved" and any(alert["id"] in unannounced for alert in row.alerts)
        ):
            continue
        unchanged = outbox.update().where(
            outbox.c.id == row.id, outbox.c.attempts == row.attempts, outbox.c.due_at == row.due_at
        )
        leased = unchanged.values(attempts=row.attempts + 1, due_at=now + _LEASE, error=None).returning(
            *_ENTRY
        )
        if entry := connection.execute(leased).first():
            return Entry(*entry)
    return None


def postpone(connection: sa.Connection, entry: Entry, until: float, error: str) -> None:
    connection.execute(outbox.update().where(outbox.c.id == entry.id).values(due_at=until, error=error))


def remove(connection: sa.Connection, entry: Entry) -> None:
    connection.execute(outbox.delete().where(outbox.c.id == entry.id))


def hurry(connection: sa.Connection, now: float) -> None:
    """Stop waiting for more alerts to group, and for the next retry."""
    idle = (outbox.c.attempts == 0) | outbox.c.error.is_not(None)
    connection.execute(outbox.update().where(idle).values(due_at=now))


def depth(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one()
