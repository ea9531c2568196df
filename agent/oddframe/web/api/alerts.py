"""Alerts: listing and acknowledging them."""

import math
import time
from collections.abc import Sequence
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Path, Request

from oddframe.errors import InputError
from oddframe.records import Alert
from oddframe.store import alerts, picture_search, sources
from oddframe.store.alerts import StoredAlert
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import (
    Limit,
    Name,
    Offset,
    Page,
    Shape,
    Since,
    SourceName,
    Time,
    Until,
    next_page,
    picked,
)

State = Literal["firing", "resolved"]
AlertId = Annotated[Name, Path()]

router = APIRouter(tags=["alerts"])


class SuspectRow(Shape):
    frame: int
    source: str
    event_time: Time
    surprise: float | None
    s: float | None
    picture: int | None
    """The frame itself, where its picture is kept."""


class AlertRow(Shape):
    id: str
    rule: str
    kind: str
    also: list[str]
    """The other rules that saw the same fault."""
    source: str | None
    """Null for a report on several sources."""
    source_id: int | None
    state: State
    started_at: Time
    resolved_at: Time | None
    acknowledged_at: Time | None
    held: bool
    """Nobody was told, because its source was muted."""
    reason: str
    evidence: str
    frames: list[SuspectRow]
    """Its worst frames."""
    picture: int | None
    """The kept picture that shows it best."""


@router.get("/alerts")
def list_alerts(
    request: Request,
    shared: Shared,
    state: State | None = None,
    source: SourceName = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[AlertRow]:
    """The alerts that were firing at some time in the window, newest first."""
    with shared.db.read() as connection:
        if source is not None:
            sources.named(connection, source)
        found = alerts.listing(
            connection, state=state, source=source, since=since, until=until, limit=limit + 1, offset=offset
        )
        items = alert_rows(connection, found[:limit])
    more = len(found) > limit
    return Page(items=items, next=next_page(request, since, until, offset=offset + limit) if more else None)


@router.get("/alerts/{alert}")
def get_alert(shared: Shared, alert: AlertId) -> AlertRow:
    """One alert."""
    with shared.db.read() as connection:
        return _one(connection, alert)


@router.post("/alerts/{alert}/acknowledge")
def acknowledge_alert(shared: Shared, alert: AlertId) -> AlertRow:
    """Show others that someone is on it. It goes on firing until its fault ends."""
    with shared.db.write() as connection:
        alerts.acknowledge(connection, alert, time.time())
        return _one(connection, alert)


def _one(connection: sa.Connection, alert_id: str) -> AlertRow:
    incident = alerts.get(connection, alert_id)
    if incident is None:
        raise InputError(f"there is no alert {alert_id!r}; check that the link is whole")
    return alert_rows(connection, [incident])[0]


def alert_rows(connection: sa.Connection, incidents: Sequence[StoredAlert]) -> list[AlertRow]:
    if not incidents:
        return []
    ids = {source.name: source.id for source in sources.every(connection)}
    kept = picture_search.having(
        connection, [frame.frame_id for each in incidents for frame in each.alert.frames]
    )
    rows = []
    for incident in incidents:
        alert = incident.alert
        source_id = None if alert.source is None else ids.get(alert.source)
        frames = [
            SuspectRow(
                frame=each.frame_id,
                **picked(each, "source", "event_time", "surprise", "s"),
                picture=each.frame_id if each.frame_id in kept else None,
            )
            for each in alert.frames
        ]
        own = next((each.picture for each in frames if each.picture), None)
        rows.append(
            AlertRow(
                **picked(alert, "id", "rule", "kind", "also", "source", "reason", "evidence"),
                **picked(alert, "state", "started_at", "resolved_at"),
                source_id=source_id,
                acknowledged_at=incident.acknowledged_at,
                held=incident.held,
                frames=frames,
                picture=own or _stand_in(connection, alert, source_id),
            )
        )
    return rows


def _stand_in(connection: sa.Connection, alert: Alert, source_id: int | None) -> int | None:
    """A picture from the episode of its worst frame, or else from while it was firing."""
    if source_id is None or not alert.frames or alert.frames[0].surprise is None:
        return None
    worst = alert.frames[0].event_time
    span = min(alert.started_at, worst), alert.resolved_at or math.inf
    kept = picture_search.in_episode(connection, source_id, worst) or picture_search.within(
        connection, source_id, worst, span
    )
    return kept.frame_id if kept else None
