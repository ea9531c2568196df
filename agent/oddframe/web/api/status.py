"""The little that every page of the console shows."""

from fastapi import APIRouter

from oddframe.store import activity, alerts, sources
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Shape, Time

router = APIRouter(tags=["operations"])


class Status(Shape):
    firing: int
    """How many alerts are."""
    sources: list[str]
    agent_seen_at: Time | None
    """A running agent is seen at least every 30 seconds."""
    needs_token: bool


@router.get("/status")
def get_status(shared: Shared) -> Status:
    """Whether anything is wrong just now."""
    with shared.db.read() as connection:
        return Status(
            firing=alerts.count_open(connection),
            sources=[source.name for source in sources.every(connection)],
            agent_seen_at=activity.agent_seen_at(connection),
            needs_token=shared.access.guarded,
        )
