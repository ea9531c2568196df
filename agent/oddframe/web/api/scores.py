"""Frames as rows: in time order, and the oddest first."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request

from oddframe.baselines.verdict import verdict
from oddframe.detectors.camera.causes import FAULTY, words
from oddframe.detectors.channels import UNFAMILIAR
from oddframe.errors import FilterError
from oddframe.records import Status
from oddframe.store import frame_detail, meta, picture_search, sources
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.top import Ranking, top
from oddframe.store.windows import END_OF_TIME
from oddframe.text import did_you_mean
from oddframe.web.api.context import Context, Shared
from oddframe.web.api.fields import (
    MAX_ID,
    Limit,
    Name,
    Page,
    Shape,
    Since,
    SourceId,
    SourceName,
    Time,
    Until,
    next_page,
    picked,
)

MAX_RANK = 10_000
_WHERE = (
    "Only frames with this value in a stored field, as `app.version=4.2`. "
    "If it is repeated, each field must have one of the values given for it."
)

router = APIRouter(tags=["frames"])


class FrameRow(Shape):
    frame: int
    source: str
    source_id: int
    event_time: Time
    status: Status
    error: str | None
    """Why it was rejected."""
    surprise: float | None
    """At 2, one normal frame in 100 is as odd."""
    s: float | None
    """nll − complexity. All three are in bits per dimension."""
    nll: float | None
    complexity: float | None
    kafka_topic: str | None
    kafka_partition: int | None
    kafka_offset: int | None
    file: str | None
    item: int
    """Its place among the images of its message."""
    message_id: str | None


class Explained(FrameRow):
    odd: bool
    """False where it looks normal."""
    reason: str
    evidence: str


class Ranked(Explained):
    episode_frames: int
    """How many frames its episode has."""
    copies: int
    """How many of its source's frames in this window have the same pixels, with itself. 1 for a camera's."""
    picture: int | None
    """The frame whose picture shows it: itself, or else the nearest in its episode that shows the same."""


@router.get("/top")
def list_oddest(
    request: Request,
    shared: Shared,
    k: Limit = 10,
    by: Ranking = "surprise",
    source: Annotated[list[Name], Query(max_length=200, description="Only these sources'.")] = [],  # noqa: B006
    since: Since = None,
    until: Until = None,
    where: Annotated[list[str], Query(description=_WHERE)] = [],  # noqa: B006
    every_frame: Annotated[bool, Query(description="Not one for each episode or set of copies.")] = False,
    offset: Annotated[int, Query(ge=0, le=MAX_RANK, description="How many ranks to pass over.")] = 0,
) -> Page[Ranked]:
    """The oddest frames, one for each episode or set of copies.

    Any other parameter is taken for a stored field: `app.version=4.2` is short for `where=app.version=4.2`.
    """
    with shared.db.read() as connection:
        for name in source:
            sources.named(connection, name)
        ranks = top(
            connection,
            offset + k + 1,
            by=by,
            names=source or None,
            since=since,
            until=until,
            where=_filter(request, where, meta.names(connection)),
            every_frame=every_frame,
        )
        listed = {each.frame: picked(each, "episode_frames", "copies") for each in ranks[offset : offset + k]}
        stored = frame_detail.several(connection, listed)
        near = picture_search.candidates(connection, stored.values())
    items = []
    for frame in filter(stored.__contains__, listed):
        fields = explained(shared, stored[frame])
        picture = shown(shared, fields, near[frame])
        items.append(Ranked(**fields, **listed[frame], picture=picture.seen.frame_id if picture else None))
    more = len(ranks) > offset + k and offset + k <= MAX_RANK
    return Page(items=items, next=next_page(request, since, until, offset=offset + k) if more else None)


def _filter(request: Request, where: list[str], stored: list[str]) -> meta.Where:
    found, own = meta.parse(where), [each.alias for each in request.scope["route"].dependant.query_params]
    for name, value in request.query_params.multi_items():
        if name in own:
            continue
        if name not in stored:
            advice = did_you_mean(name, [*own, *stored]) or "; /api/fields lists the fields"
            raise FilterError(f"{name[:100]!r} is neither a parameter nor a stored field{advice}")
        found.setdefault(name, []).append(value)
    return found


@router.get("/fields")
def list_fields(shared: Shared) -> Page[str]:
    """The fields of `meta` that frames have been stored with, by which /api/top can filter."""
    with shared.db.read() as connection:
        return Page(items=meta.names(connection))


@router.get("/scores")
def list_scores(
    request: Request,
    shared: Shared,
    source: SourceName = None,
    message_id: Annotated[Name | None, Query(description="Only the frames of this message.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 100,
    after: Annotated[int, Query(ge=0, le=MAX_ID, description="Set by `next`.")] = 0,
) -> Page[FrameRow]:
    """Every frame of a source or of a message, scored or not, oldest first."""
    if source is None and message_id is None:
        raise HTTPException(422, "give source or message_id; /api/sources lists the sources")
    with shared.db.read() as connection:
        source_id = None if source is None else sources.named(connection, source).id
        found = frame_detail.listing(
            connection,
            limit + 1,
            source_id=source_id,
            message_id=message_id,
            since=since,
            until=until,
            after_id=after,
        )
    page: Page[FrameRow] = Page(items=[FrameRow(**row(frame)) for frame in found[:limit]])
    if len(found) > limit:
        last = found[limit - 1].seen
        page.next = next_page(request, last.event_time, until, after=last.frame_id)
    return page


@router.get("/sources/{source}/rejects")
def list_rejects(
    shared: Shared, source: SourceId, since: Since = None, until: Until = None, limit: Limit = 100
) -> Page[FrameRow]:
    """The last frames in the window that could not be read, newest first. For earlier ones, move `until` back."""
    with shared.db.read() as connection:
        sources.numbered(connection, source)
        found = frame_detail.rejects(
            connection, source, since or 0, END_OF_TIME if until is None else until, limit
        )
    return Page(items=[FrameRow(**row(frame)) for frame in found])


def shown(shared: Context, own: dict[str, Any], candidates: Iterable[StoredFrame]) -> StoredFrame | None:
    """The first whose picture would not contradict `own`, which is what `explained` says of a frame."""

    def agrees(other: dict[str, Any]) -> bool:
        return bool(other["reason"] == own["reason"] or (own["reason"] == UNFAMILIAR and other["odd"]))

    return next(
        (
            each
            for each in candidates
            if each.seen.frame_id == own["frame"] or agrees(explained(shared, each))
        ),
        None,
    )


def row(frame: StoredFrame) -> dict[str, Any]:
    seen, score = frame.seen, frame.seen.score
    return {
        "frame": seen.frame_id,
        "source": frame.source,
        "source_id": frame.source_id,
        "event_time": seen.event_time,
        "status": seen.status,
        "error": seen.error,
        "surprise": score and score.surprise,
        **{name: score and getattr(score.scene, name) for name in ("s", "nll", "complexity")},
        **frame.position.columns(),
        "item": frame.item,
        "message_id": frame.message_id,
    }


def explained(shared: Context, frame: StoredFrame) -> dict[str, Any]:
    if score := frame.seen.score:
        return row(frame) | verdict(score, shared.limits(score.baseline))._asdict()
    if frame.seen.status == "warming" and frame.seen.channels.get("fault", 0) >= FAULTY:
        reason, evidence = words(frame.seen.channels)
        return row(frame) | {"odd": True, "reason": reason, "evidence": evidence}
    reason, evidence = {
        "rejected": ("unreadable", frame.seen.error or ""),
        "skipped": ("skipped", "It was passed over, and has no score."),
        "warming": (
            "warming up",
            "It came before its source had a baseline, so it has no score or picture yet.",
        ),
    }[frame.seen.status]
    return row(frame) | {"odd": frame.seen.status == "rejected", "reason": reason, "evidence": evidence}
