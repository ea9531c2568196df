"""What counts as normal for each source."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request

from oddframe.store import baselines, sources
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Limit, Offset, Page, Problem, Shape, SourceId, SourceName, Time, next_page
from oddframe.web.api.sources import SourceRow, get_source

_REFUSED: dict[int | str, dict[str, Any]] = {409: {"model": Problem}}

router = APIRouter(tags=["baselines"])


class BaselineRow(Shape):
    """One baseline in one version of a source's normals."""

    source: str
    version: int
    baseline: str
    """Its content hash."""
    state: Literal["active", "earlier", "withdrawn"]
    origin: str
    created_at: Time
    summary: dict[str, Any]
    """The model, the number of images, and how well it fitted them."""


@router.get("/baselines")
def list_baselines(
    request: Request, shared: Shared, source: SourceName = None, limit: Limit = 100, offset: Offset = 0
) -> Page[BaselineRow]:
    """By source, the newest version first."""
    with shared.db.read() as connection:
        listed = baselines.listing(connection, source)
    items = [BaselineRow.model_validate(each) for each in listed[offset : offset + limit]]
    more = len(listed) > offset + limit
    return Page(items=items, next=next_page(request, offset=offset + limit) if more else None)


@router.post("/sources/{source}/accept", responses=_REFUSED)
def accept_as_normal(
    shared: Shared,
    source: SourceId,
    besides: Annotated[bool, Body(embed=True, strict=True, description="Keep its present normals as well.")],
) -> SourceRow:
    """Have the agent learn a baseline from the source's next frames."""
    with shared.db.write() as connection:
        baselines.accept(connection, sources.numbered(connection, source), besides=besides)
    return get_source(shared, source)


@router.post("/sources/{source}/roll-back", responses=_REFUSED)
def roll_back(shared: Shared, source: SourceId) -> SourceRow:
    """Call off a baseline that is being learnt, or else withdraw the last change to the source's normals."""
    with shared.db.write() as connection:
        baselines.roll_back(connection, sources.numbered(connection, source), time.time())
    return get_source(shared, source)
