"""Sources: the state of each, its timeline, muting and retiring."""

import time
from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request

from oddframe.baselines.stored import retire
from oddframe.config.base import matches
from oddframe.rules.episodes import odd_above
from oddframe.store import activity, alerts, metadata, picture_search, sources, timeline
from oddframe.store.sources import Learning, Overview, Phase, State
from oddframe.web.api.context import Context, Shared
from oddframe.web.api.fields import (
    Limit,
    Offset,
    Page,
    Shape,
    Since,
    SourceId,
    Time,
    Until,
    next_page,
    picked,
)

MAX_MUTE = 30 * 86_400
_DEFAULT_SPAN = 6 * 3600
_MOST_ALERTS = 500

router = APIRouter(tags=["sources"])


class Band(Shape):
    """Where the surprise of normal frames lies."""

    low: float
    high: float


class SourceRow(Shape):
    id: int
    name: str
    state: State | Literal["retired"]
    reasons: list[str]
    """Of its open alerts."""
    last_seen: Time | None
    rate: float | None
    """Frames a second over its last frames: 0 once they have stopped, and null where they all came at once."""
    surprise: float | None
    """The median of its last frames."""
    rejected: int
    """Frames of the last hour that could not be read."""
    trend: list[float | None]
    """The mean surprise, step by step, over its last hour or its last frames."""
    band: Band | None
    baselines: list[str]
    """The hashes of its present normals."""
    version: int
    """Of its normals; 0 before the first."""
    attempt: int
    phase: Phase
    """Of its latest attempt at a baseline."""
    learning: Learning | None
    """Set while frames are collected for a new baseline, but not for an automatic refit."""
    collected: int
    needed: int | None
    """The frames that a baseline is learnt from."""
    problem: str | None
    """Why the last attempt at a baseline failed."""
    muted_until: Time | None
    picture: int | None
    """Its last normal frame that has a picture."""


class Point(Shape):
    """Some neighbouring frames."""

    since: Time
    until: Time
    frames: int
    rejected: int
    mean: float | None
    """Their mean surprise; null where none was scored."""
    peak: float | None
    frame: int | None
    """The oddest of them; null where the point comes from a roll-up."""
    rejected_frame: int | None
    """The first that could not be read, likewise."""


class Firing(Shape):
    """An alert, as far as a timeline shows it."""

    id: str
    reason: str
    started_at: Time
    resolved_at: Time | None


class Timeline(Shape):
    since: Time
    until: Time
    band: Band | None
    points: list[Point]
    alerts: list[Firing]
    """Of the last 500 in the window."""


@router.get("/sources")
def list_sources(request: Request, shared: Shared, limit: Limit = 250, offset: Offset = 0) -> Page[SourceRow]:
    """Every source that is not retired, by name."""
    with shared.db.read() as connection:
        everyone = sources.overview(connection)
    more = len(everyone) > offset + limit
    items = _rows(shared, everyone[offset : offset + limit])
    return Page(items=items, next=next_page(request, offset=offset + limit) if more else None)


@router.get("/sources/{source}")
def get_source(shared: Shared, source: SourceId) -> SourceRow:
    """One source."""
    with shared.db.read() as connection:
        wanted = sources.numbered(connection, source)
        found = [each for each in sources.overview(connection) if each.source.id == wanted.id]
    if found:
        return _rows(shared, found)[0]
    return _rows(shared, [Overview(wanted, "silent", None, 0, [])])[0].model_copy(update={"state": "retired"})


@router.get("/sources/{source}/timeline")
def get_timeline(shared: Shared, source: SourceId, since: Since = None, until: Until = None) -> Timeline:
    """Surprise over time, in about 240 points at most. Without a window, its last six hours that have frames."""
    now = time.time()
    with shared.db.read() as connection:
        own = sources.numbered(connection, source)
        first, last = timeline.extent(connection, source) or (now, now)
        if until is None:
            until = last if since is None else max(now, last)
        if since is None:
            since = min(max(first, until - _DEFAULT_SPAN), until)
        points = [Point.model_validate(each) for each in timeline.points(connection, source, since, until)]
        during = alerts.listing(connection, source=own.name, since=since, until=until, limit=_MOST_ALERTS)
    if sum(point.frames for point in points) == timeline.MOST_FRAMES:
        # Earlier frames were left unread, which must not look like a silence.
        since = max(since, points[0].since)
    firing = [Firing.model_validate(each.alert) for each in during if each.alert.kind != "top_k"]
    return Timeline(since=since, until=until, band=band(shared, own.baselines), points=points, alerts=firing)


@router.post("/sources/{source}/mute")
def mute_source(
    shared: Shared,
    source: SourceId,
    seconds: Annotated[int, Body(embed=True, strict=True, ge=0, le=MAX_MUTE, description="0 ends a mute.")],
) -> SourceRow:
    """Tell no receiver of its new alerts for a while. One that is still firing at the end is announced then."""
    with shared.db.write() as connection:
        until = time.time() + seconds if seconds else None
        sources.update(connection, sources.numbered(connection, source).id, muted_until=until)
    return get_source(shared, source)


@router.post("/sources/{source}/retire")
def retire_source(shared: Shared, source: SourceId) -> SourceRow:
    """Stop expecting frames from it. The agent resolves its alerts, and a new frame brings it back."""
    with shared.db.write() as connection:
        retire(connection, source)
    return get_source(shared, source)


def band(shared: Context, baselines: Sequence[str]) -> Band | None:
    reference = [shared.limits(digest).reference for digest in baselines]
    if not reference:
        return None
    return Band(low=min(each.band[0] for each in reference), high=max(map(odd_above, reference)))


def _rows(shared: Context, listed: Sequence[Overview]) -> list[SourceRow]:
    now, ids = time.time(), [each.source.id for each in listed]
    with shared.db.read() as connection:
        lately = activity.recent(connection, ids, now)
        needed = metadata.get(connection, "learn_frames")
        own = metadata.get(connection, "learn_frames_by_source") or []
        pictures = picture_search.latest_normals(connection, ids)
    return [
        SourceRow(
            **picked(each.source, "id", "name", "baselines", "problem"),
            **picked(each.source, "version", "attempt", "phase"),
            **picked(each, "state", "reasons", "last_seen", "learning", "collected"),
            **picked(lately[each.source.id], "rate", "surprise", "trend", "rejected"),
            needed=next((count for pattern, count in own if matches(each.source.name, pattern)), needed),
            band=band(shared, each.source.baselines),
            muted_until=each.source.muted_until if (each.source.muted_until or 0) > now else None,
            picture=pictures[each.source.id],
        )
        for each in listed
    ]
