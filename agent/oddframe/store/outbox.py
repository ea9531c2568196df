"""Notifications that wait to be delivered. Each is written in the transaction that changed its alert.

A receiver gets what concerns one source in the order in which it happened. Other sources' notifications may overtake.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import sqlalchemy as sa

from oddframe.store.tables import failures, outbox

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
    place: int
    attempts: int = 0

    @property
    def alert_ids(self) -> list[str]:
        return [alert["id"] for alert in self.alerts]


_ENTRY = outbox.c[tuple(Entry.__dataclass_fields__)]


def _sources(row: Any) -> set[str]:
    """Those for which its place matters. A report changes nothing that a receiver knows."""
    return set() if row.state == "report" else {alert["source"] for alert in row.alerts}


def post(
    connection: sa.Connection, receiver: str, state: State, alert: Mapping[str, Any], now: float, wait: float
) -> None:
    """Add the alert to a notification that has not left yet, or begin one. Needs the rules' lock."""
    mine = outbox.c.receiver == receiver
    unsent = sa.select(sa.func.max(outbox.c.place)).where(
        mine, outbox.c.state == state, outbox.c.attempts == 0
    )
    since = sa.select(*_ENTRY).where(mine, outbox.c.place >= unsent.scalar_subquery())
    for row in connection.execute(since.order_by(outbox.c.place.desc()).with_for_update()).all():
        if row.state == state and not row.attempts and len(row.alerts) < _MAX_GROUP:
            due = min(now + wait, row.created_at + _MAX_WAITS * wait)
            connection.execute(
                outbox.update().where(outbox.c.id == row.id).values(alerts=[*row.alerts, alert], due_at=due)
            )
            return
        if alert["source"] in _sources(row):
            break
    place = (connection.scalar(sa.select(sa.func.max(outbox.c.place))) or 0) + 1
    entry = Entry(str(uuid.uuid4()), receiver, state, [dict(alert)], now, place)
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
    """Lease the first due notification that shares no source with one before it."""
    if connection.scalar(sa.select(failures.c.not_before > now).where(failures.c.receiver == receiver)):
        return None
    mine = sa.select(outbox).where(outbox.c.receiver == receiver).order_by(outbox.c.place, outbox.c.id)
    waiting: set[str] = set()
    for row in connection.execute(mine).all():
        if row.due_at <= now and waiting.isdisjoint(_sources(row)):
            unchanged = outbox.update().where(
                outbox.c.id == row.id, outbox.c.attempts == row.attempts, outbox.c.alerts == row.alerts
            )
            leased = unchanged.values(attempts=row.attempts + 1, due_at=now + _LEASE, error=None)
            if entry := connection.execute(leased.returning(*_ENTRY)).first():
                return Entry(*entry)
        waiting |= _sources(row)
    return None


def split(connection: sa.Connection, entry: Entry, parts: Sequence[Entry]) -> None:
    """Put the parts in its place, each as a new notification that is due."""
    remove(connection, entry)
    fresh = (replace(part, id=str(uuid.uuid4()), attempts=0) for part in parts)
    connection.execute(outbox.insert(), [asdict(part) | {"due_at": entry.created_at} for part in fresh])


def postpone(connection: sa.Connection, entry: Entry, until: float, error: str) -> None:
    connection.execute(outbox.update().where(outbox.c.id == entry.id).values(due_at=until, error=error))


def remove(connection: sa.Connection, entry: Entry) -> None:
    connection.execute(outbox.delete().where(outbox.c.id == entry.id))


def hurry(connection: sa.Connection, now: float, *, unsent: bool) -> None:
    """Stop waiting for the next retry and, with `unsent`, for more alerts to group."""
    idle = outbox.c.error.is_not(None) | (outbox.c.attempts == 0 if unsent else sa.false())
    connection.execute(outbox.update().where(idle).values(due_at=now))


def depth(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one()
