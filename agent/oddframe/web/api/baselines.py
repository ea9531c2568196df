"""What counts as normal for each source."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change
from oddframe.store import baselines
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Limit, Offset, Page, Problem, Shape, SourceId, SourceName, Time, next_page
from oddframe.web.api.sources import SourceRow, get_source

_REFUSED: dict[int | str, dict[str, Any]] = {409: {"model": Problem}}
_Present = Annotated[
    int | None, Body(embed=True, strict=True, description="Refuse unless the source is still at this one.")
]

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
    version: _Present = None,
) -> SourceRow:
    """Have the agent learn a baseline from the source's next frames."""
    with shared.db.write() as connection:
        change(connection, source, lifecycle.accept, besides=besides, version=version)
    return get_source(shared, source)


@router.post("/sources/{source}/call-off", responses=_REFUSED)
def call_off(shared: Shared, source: SourceId, attempt: _Present = None) -> SourceRow:
    """Stop learning a new baseline. This never withdraws one that is in use."""
    with shared.db.write() as connection:
        change(connection, source, lifecycle.call_off, attempt=attempt)
    return get_source(shared, source)


@router.post("/sources/{source}/roll-back", responses=_REFUSED)
def roll_back(shared: Shared, source: SourceId, version: _Present = None) -> SourceRow:
    """Withdraw the last change to the source's normals. With no `version`, one being learnt is called off."""
    with shared.db.write() as connection:
        change(connection, source, lifecycle.roll_back, version=version)
    return get_source(shared, source)
