"""Alerts, and who has been told of each."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from oddframe.records import Alert, Entry, Suspect
from oddframe.store.database import upsert
from oddframe.store.tables import alerts

Ending = Literal["repaired", "accepted", "retired", "rule removed"]


@dataclass(slots=True)
class StoredAlert:
    """An alert, with what has been done about it."""

    alert: Alert
    first_rule: str
    notified: list[str]
    held: bool = False
    acknowledged_at: float | None = None
    memory: int = 0
    """Its source's, when it fired."""
    ending: Ending | None = None
    """None while it is open, for a report, and for an alert that ended under 0.1."""


def save(connection: sa.Connection, incident: StoredAlert) -> None:
    done = {name: getattr(incident, name) for name in ("first_rule", "notified", "held", "memory", "ending")}
    upsert(connection, alerts, [asdict(incident.alert) | done])


def get(connection: sa.Connection, alert_id: str) -> StoredAlert | None:
    return next(map(_incident, connection.execute(alerts.select().where(alerts.c.id == alert_id))), None)


def listing(
    connection: sa.Connection,
    *,
    state: str | None = None,
    source: str | None = None,
    since: float | None = None,
    until: float | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[StoredAlert]:
    """Newest first, of those that were firing at some time in the window."""
    query = alerts.select().order_by(alerts.c.started_at.desc(), alerts.c.id).limit(limit).offset(offset)
    firing = alerts.c.resolved_at.is_(None)
    if state is not None:
        query = query.where(firing if state == "firing" else ~firing)
    if source is not None:
        query = query.where(alerts.c.source == source)
    if since is not None:
        query = query.where(firing | (alerts.c.resolved_at >= since))
    if until is not None:
        query = query.where(alerts.c.started_at <= until)
    return [_incident(row) for row in connection.execute(query)]


def held(connection: sa.Connection) -> list[StoredAlert]:
    query = alerts.select().where(alerts.c.resolved_at.is_(None), alerts.c.held)
    return [_incident(row) for row in connection.execute(query)]


def any_open(connection: sa.Connection, ids: Collection[str]) -> bool:
    return bool(
        connection.scalar(sa.select(sa.exists().where(alerts.c.id.in_(ids), alerts.c.resolved_at.is_(None))))
    )


def note_missed(connection: sa.Connection, receiver: str, ids: Collection[str]) -> None:
    """The receiver will never hear that these fired."""
    query = sa.select(alerts.c.id, alerts.c.missed).where(alerts.c.id.in_(ids)).order_by(alerts.c.id)
    for alert_id, others in connection.execute(query.with_for_update()).all():
        connection.execute(
            alerts.update().where(alerts.c.id == alert_id).values(missed=[*(others or ()), receiver])
        )


def missed_by(connection: sa.Connection, receiver: str, ids: Collection[str]) -> set[str]:
    query = sa.select(alerts.c.id, alerts.c.missed).where(alerts.c.id.in_(ids))
    return {alert_id for alert_id, missed in connection.execute(query) if receiver in (missed or ())}


def acknowledge(connection: sa.Connection, alert_id: str, now: float) -> None:
    unseen = alerts.update().where(alerts.c.id == alert_id, alerts.c.acknowledged_at.is_(None))
    connection.execute(unseen.values(acknowledged_at=now))


def count_open(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).where(alerts.c.resolved_at.is_(None))).scalar_one()


def fired_by_rule(connection: sa.Connection, since: float) -> Counter[str]:
    """An alert counts for each rule that saw it."""
    also = sa.cast(alerts.c.also, sa.Text)
    query = sa.select(alerts.c.rule, also, sa.func.count()).where(alerts.c.started_at >= since)
    fired: Counter[str] = Counter()
    for rule, others, count in connection.execute(query.group_by(alerts.c.rule, also)):
        fired.update(dict.fromkeys([rule, *json.loads(others)], count))
    return fired


def _incident(row: Any) -> StoredAlert:
    alert = Alert(**{field.name: getattr(row, field.name) for field in fields(Alert)})
    alert.frames = [(Entry if row.kind == "top_k" else Suspect)(**suspect) for suspect in row.frames]
    return StoredAlert(
        alert, row.first_rule, row.notified, row.held, row.acknowledged_at, row.memory, row.ending
    )
