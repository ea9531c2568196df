"""One frame, and its pictures."""

from typing import Any

from fastapi import APIRouter, Response

from oddframe.reports.heatmap import heat_map, legend
from oddframe.store import alerts, frame_detail, marks, picture_search
from oddframe.store.marks import Label
from oddframe.web.api.alerts import AlertRow, alert_rows
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import FrameId, Shape, Time
from oddframe.web.api.scores import Explained, explained, shown
from oddframe.web.api.sources import Band, band

_MOST_ALERTS = 10
IMAGE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/*": {}}}}}

router = APIRouter(tags=["frames"])


class View(Shape):
    """In bits per dimension."""

    nll: float
    complexity: float
    """The shortest of the lengths."""
    s: float
    lengths: dict[str, float]
    """By compressor."""
    usual_nll: float | None
    """The median of the baseline's own frames, as are the next two."""
    usual_complexity: float | None
    usual_s: float | None


class Picture(Shape):
    frame: int
    event_time: Time


class FrameDetail(Explained):
    arrived_at: Time
    width: int | None
    height: int | None
    baseline: str | None
    meta: dict[str, Any] | None
    band: Band | None
    views: dict[str, View]
    """`scene` is the whole frame shrunk, and `detail` is tiles at native resolution."""
    picture: Picture | None
    """Its own, or else the nearest in its episode that shows the same."""
    normal: Picture | None
    """A normal frame of the same source, from before any alert that this one is part of."""
    alerts: list[AlertRow]
    """Those that were firing for its source at the time."""
    label: Label | None
    """Its mark."""


@router.get("/frames/{frame}")
def get_frame(shared: Shared, frame: FrameId) -> FrameDetail:
    """All that is known of a frame."""
    with shared.db.read() as connection:
        stored = frame_detail.one(connection, frame)
        seen, score = stored.seen, stored.seen.score
        during = alerts.listing(
            connection, source=stored.source, since=seen.event_time, until=seen.event_time, limit=_MOST_ALERTS
        )
        began = min([seen.event_time, *(each.alert.started_at for each in during)])
        normal = picture_search.normal(connection, stored.source_id, began)
        near = picture_search.candidates(connection, [stored])[frame]
        mark = marks.of_frames(connection, [frame]).get(frame)
    fields = explained(shared, stored)
    picture = shown(shared, fields, near)
    views, reference = {}, score and shared.limits(score.baseline).reference
    if score and reference:
        for name, prefix, view in (("scene", "", score.scene), ("detail", "detail_", score.detail)):
            if view:
                spreads = {each: reference.spreads.get(prefix + each) for each in ("nll", "complexity", "s")}
                usual: dict[str, Any] = {f"usual_{each}": s and s.at(0.5) for each, s in spreads.items()}
                views[name] = View(
                    nll=view.nll, complexity=view.complexity, s=view.s, lengths=dict(view.lengths), **usual
                )
    return FrameDetail(
        **fields,
        arrived_at=seen.arrived_at,
        width=score.width if score else None,
        height=score.height if score else None,
        baseline=score.baseline if score else None,
        meta=stored.meta,
        band=band(shared, [score.baseline] if score else []),
        views=views,
        picture=Picture(frame=picture.seen.frame_id, event_time=picture.seen.event_time) if picture else None,
        normal=Picture(frame=normal.frame_id, event_time=normal.event_time) if normal else None,
        alerts=alert_rows(shared, during),
        label=mark.label if mark else None,
    )


@router.get("/frames/{frame}/picture", **IMAGE)
def get_picture(shared: Shared, frame: FrameId) -> Response:
    """The thumbnail, as a JPEG or a PNG."""
    with shared.db.read() as connection:
        image, _ = picture_search.content(connection, frame)
    return Response(image, media_type="image/png" if image.startswith(b"\x89PNG") else "image/jpeg")


@router.get("/frames/{frame}/heat", **IMAGE)
def get_heat_map(shared: Shared, frame: FrameId) -> Response:
    """Where the model was surprised, as a PNG drawn over the thumbnail."""
    with shared.db.read() as connection:
        image, heat = picture_search.content(connection, frame)
    return Response(heat_map(image, heat), media_type="image/png")


@router.get("/heat-legend", **IMAGE)
def get_heat_legend() -> Response:
    """The colours of the heat maps, from calm to surprised."""
    return Response(legend(), media_type="image/png")
