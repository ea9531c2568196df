"""Alerts: listing and acknowledging them, and what changed in each."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import HTMLResponse

from oddframe.errors import InputError
from oddframe.kinds import Kind
from oddframe.reports.changes.comparison import compare
from oddframe.reports.changes.file import render
from oddframe.reports.changes.stored import around_alert
from oddframe.reports.changes.view import Addresses, view
from oddframe.store import alerts, frame_detail, picture_search, sources
from oddframe.store.alerts import StoredAlert
from oddframe.web.api.context import Context, Shared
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
from oddframe.web.api.scores import explained

State = Literal["firing", "resolved"]
AlertId = Annotated[Name, Path()]
_ADDRESSES = Addresses(
    lambda frame: f"/api/frames/{frame.key}/picture",
    lambda frame: f"/api/frames/{frame.key}/heat",
    lambda frame: f"/frames/{frame.key}",
)

router = APIRouter(tags=["alerts"])


class SuspectRow(Shape):
    frame: int
    source: str
    event_time: Time
    surprise: float | None
    s: float | None
    picture: int | None
    """The frame itself, where its picture is kept."""
    reason: str | None = None
    """A `top_k` report's frames have this and the next three."""
    message_id: str | None = None
    meta: dict[str, Any] | None = None
    copies: int | None = None
    """How often this very picture came in the report's window."""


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


class Changes(Shape):
    kind: Kind
    """Of the alert's source."""
    began: Time | None
    """When the change seems to have begun, which is before the alert fired."""
    findings: list[str]
    """A sentence for each measure of the pictures that has moved."""
    metadata: list[str]
    """Where the changed frames gather by their stored fields, and which of those have moved."""
    notes: list[str]
    """What limits the figures."""
    view: list[Any]
    """What the console draws. Its form may change with any release."""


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
    items = alert_rows(shared, found[:limit])
    more = len(found) > limit
    return Page(items=items, next=next_page(request, since, until, offset=offset + limit) if more else None)


@router.get("/alerts/{alert}")
def get_alert(shared: Shared, alert: AlertId) -> AlertRow:
    """One alert."""
    with shared.db.read() as connection:
        incident = alerts.get(connection, alert)
    if incident is None:
        raise InputError(f"there is no alert {alert!r}; check that the link is whole")
    return alert_rows(shared, [incident])[0]


@router.get("/alerts/{alert}/changes")
def get_changes(shared: Shared, alert: AlertId) -> Changes:
    """Its frames against those before it. 404 where it is not about pictures, or no earlier frame is stored."""
    found = compare(case := around_alert(shared.db, alert, shared.limits))
    return Changes(
        kind=case.limits.reference.kind,
        began=case.after.frames[0].time,
        findings=found.findings,
        metadata=found.metadata,
        notes=found.notes,
        view=view(found, _ADDRESSES),
    )


@router.get(
    "/alerts/{alert}/report", response_class=Response, responses={200: {"content": {"text/html": {}}}}
)
def get_report(shared: Shared, alert: AlertId) -> HTMLResponse:
    """The same as one HTML file, as `oddframe report --alert` writes it."""
    page = render(compare(around_alert(shared.db, alert, shared.limits)))
    return HTMLResponse(page, headers={"content-disposition": 'attachment; filename="oddframe-report.html"'})


@router.post("/alerts/{alert}/acknowledge")
def acknowledge_alert(shared: Shared, alert: AlertId) -> AlertRow:
    """Show others that someone is on it. It goes on firing until its fault ends."""
    with shared.db.write() as connection:
        alerts.acknowledge(connection, alert, time.time())
    return get_alert(shared, alert)


def alert_rows(shared: Context, incidents: Sequence[StoredAlert]) -> list[AlertRow]:
    if not incidents:
        return []
    with shared.db.read() as connection:
        by_name = {source.name: source for source in sources.every(connection)}
        owners = [by_name.get(each.alert.source or "") for each in incidents]
        kept = picture_search.having(
            connection, [frame.frame_id for each in incidents for frame in each.alert.frames]
        )
        firsts = [
            picture_search.for_alert(connection, each.alert, source.id if source else None)
            for each, source in zip(incidents, owners, strict=True)
        ]
        stored = frame_detail.several(connection, list(filter(None, firsts)))
    rows = []
    for incident, source, first in zip(incidents, owners, firsts, strict=True):
        alert = incident.alert
        frames = [
            SuspectRow(
                frame=each.frame_id, picture=each.frame_id if each.frame_id in kept else None, **asdict(each)
            )
            for each in alert.frames
        ]
        # An alert may have been renamed for a worse fault since it fired.
        fits = first in stored and explained(shared, stored[first])["reason"] == alert.reason
        rows.append(
            AlertRow(
                **picked(alert, "id", "rule", "kind", "also", "source", "reason", "evidence"),
                **picked(alert, "state", "started_at", "resolved_at"),
                **picked(incident, "ending", "acknowledged_at", "held"),
                source_id=source.id if source else None,
                muted=bool(source and (source.muted_until or 0) > time.time()),
                frames=frames,
                picture=first if fits else next((each.picture for each in frames if each.picture), first),
            )
        )
    return rows
