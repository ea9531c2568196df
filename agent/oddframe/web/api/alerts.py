"""Alerts: listing and acknowledging them."""

import time
from collections.abc import Sequence
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Path, Request

from oddframe.errors import InputError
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
    ending: alerts.Ending | None
    """Why it resolved, where that is known."""
    acknowledged_at: Time | None
    held: bool
    """Nobody was told, because its source was muted."""
    muted: bool
    """Its source is muted now."""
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
    by_name = {source.name: source for source in sources.every(connection)}
    kept = picture_search.having(
        connection, [frame.frame_id for each in incidents for frame in each.alert.frames]
    )
    rows = []
    for incident in incidents:
        alert = incident.alert
        source = None if alert.source is None else by_name.get(alert.source)
        frames = [
            SuspectRow(
                frame=each.frame_id,
                **picked(each, "source", "event_time", "surprise", "s"),
                picture=each.frame_id if each.frame_id in kept else None,
            )
            for each in alert.frames
        ]
        rows.append(
            AlertRow(
                **picked(alert, "id", "rule", "kind", "also", "source", "reason", "evidence"),
                **picked(alert, "state", "started_at", "resolved_at"),
                source_id=source.id if source else None,
                muted=bool(source and (source.muted_until or 0) > time.time()),
                **picked(incident, "ending", "acknowledged_at", "held"),
                frames=frames,
                picture=picture_search.for_alert(connection, alert, source.id if source else None),
            )
        )
    return rows
