"""The little that every page of the console shows."""

from fastapi import APIRouter

from oddframe.store import sources
from oddframe.store.alert_counts import count_open
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Shape

router = APIRouter(tags=["operations"])


class Status(Shape):
    firing: int
    """How many alerts are."""
    sources: list[str]
    needs_token: bool


@router.get("/status")
def get_status(shared: Shared) -> Status:
    """Whether anything is wrong just now."""
    with shared.db.read() as connection:
        firing, names = count_open(connection), [source.name for source in sources.every(connection)]
    return Status(firing=firing, sources=names, needs_token=shared.access.guarded)
