"""Marking frames and alerts "fine" or "odd", and an alert's frames as a sheet."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict

from oddframe.baselines import alert_frames
from oddframe.baselines.marking import mark_alert, mark_frames
from oddframe.errors import InputError
from oddframe.reports import sheet
from oddframe.store import marks, sources
from oddframe.store.marks import Label
from oddframe.web.api.alerts import AlertId
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import (
    FrameId,
    Limit,
    Name,
    Offset,
    Page,
    Problem,
    Shape,
    SourceName,
    Time,
    next_page,
    picked,
)

_CSV: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"text/csv": {}}}}}

router = APIRouter(tags=["marks"])


class Marking(Shape):
    model_config = ConfigDict(extra="forbid")

    label: Label | None
    """What is fine joins the source's reference, so frames like it raise no alert. Null undoes the mark."""


class Marked(Shape):
    frames: int
    """How many frames' marks changed."""
    caveat: str | None
    """Why "fine" will not keep the same alert away, if it will not."""


class MarkRow(Shape):
    frame: int
    source: str
    event_time: Time
    label: Label
    alert: str | None
    """Set where it was marked as one of this alert's frames."""
    marked_at: Time
    surprise: float | None


@router.get("/marks")
def list_marks(
    request: Request,
    shared: Shared,
    source: SourceName = None,
    alert: Annotated[
        Name | None, Query(description="Only the frames that were marked with this alert.")
    ] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[MarkRow]:
    """The marked frames, newest first."""
    with shared.db.read() as connection:
        source_id = None if source is None else sources.named(connection, source).id
        found = marks.listing(connection, source_id=source_id, alert_id=alert, limit=limit + 1, offset=offset)
    items = [
        MarkRow(
            **picked(mark, "event_time", "label", "marked_at"),
            frame=mark.frame_id,
            source=name,
            alert=mark.alert_id,
            surprise=mark.channels.get("surprise"),
        )
        for mark, name in found[:limit]
    ]
    return Page(items=items, next=next_page(request, offset=offset + limit) if len(found) > limit else None)


@router.post("/frames/{frame}/mark")
def set_frame_mark(shared: Shared, frame: FrameId, marking: Marking) -> Marked:
    """Running agents follow within seconds."""
    with shared.db.write() as connection:
        done = mark_frames(connection, {frame: marking.label})
    if done.expired:
        raise InputError(f"there is no frame {frame}; it may have expired")
    return Marked.model_validate(done)


@router.post("/alerts/{alert}/mark", responses={409: {"model": Problem}})
def set_alert_mark(shared: Shared, alert: AlertId, marking: Marking) -> Marked:
    """Marks the frames that show it, but for those that have a mark of their own. "fine" also ends it."""
    with shared.db.write() as connection:
        return Marked.model_validate(mark_alert(connection, alert, marking.label))


@router.get("/alerts/{alert}/labels.csv", **_CSV)
def get_alert_sheet(shared: Shared, alert: AlertId) -> Response:
    """The frames that show it, with their scores, metadata and places in the input.

    The server never reads the input: `oddframe alerts ID --export FOLDER` gives the images.
    """
    with shared.db.read() as connection:
        content = sheet.write(
            connection, alert_frames.of(connection, alert_frames.named(connection, alert).alert)
        )
    saved_as = {"content-disposition": f'attachment; filename="{sheet.NAME}"'}
    return Response(content, media_type="text/csv", headers=saved_as)
