"""The little that every page of the console shows."""

import time

from fastapi import APIRouter

from oddframe.store import activity, alerts, failures, metadata, sources, usage
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Shape, Time

_AGENT_OVERDUE_SECONDS = 120

router = APIRouter(tags=["operations"])


class Failure(Shape):
    receiver: str
    since: Time
    error: str
    waiting: int
    """Notifications that will be tried again. At 0, what failed was given up."""


class Refusal(Shape):
    at: Time
    error: str


class Disk(Shape):
    """The database's size and where it is heading, in bytes. The agent measures it once a minute."""

    at: Time
    size: int
    """Without the room that deleted rows have left for new ones."""
    frame_bytes: int
    """What one of the latest frames takes, with its indexes."""
    frames_a_second: float | None
    """Null until the input spans seven minutes."""
    final_size: int | None
    """At that rate, once retention deletes frames as fast as they come."""
    room: int | None
    """What it may still grow by. Null on PostgreSQL, whose disk the agent cannot see."""
    full_at: Time | None
    """Set if the final size does not fit."""


class Status(Shape):
    firing: int
    """How many alerts are."""
    sources: list[str]
    agent_seen_at: Time | None
    """A running agent is seen at least every 30 seconds."""
    agent_stopped: bool
    """None has been seen for two minutes."""
    rules_off: bool
    """No rule that could raise an alert is in force."""
    failing: list[Failure]
    """The receivers whose last delivery failed."""
    refused_settings: Refusal | None
    """Set while a changed settings file is refused, and the old rules stay."""
    without_features: dict[str, str]
    """By source, why it lacks the pretrained features that it should have."""
    disk: Disk | None
    needs_token: bool


@router.get("/status")
def get_status(shared: Shared) -> Status:
    """Whether anything is wrong just now."""
    with shared.db.read() as connection:
        seen_at, rules = activity.agent_seen_at(connection), metadata.get(connection, "rules")
        disk = usage.report(connection)
        # On a full disk an agent stores nothing, but it goes on measuring.
        if disk and disk.room == 0:
            seen_at = max(seen_at or 0, disk.at)
        return Status(
            firing=alerts.count_open(connection),
            sources=[source.name for source in sources.every(connection)],
            agent_seen_at=seen_at,
            agent_stopped=seen_at is not None and time.time() - seen_at > _AGENT_OVERDUE_SECONDS,
            rules_off=rules is not None and all(rule["kind"] == "top_k" for rule in rules),
            failing=[Failure.model_validate(each) for each in failures.listing(connection)],
            refused_settings=metadata.get(connection, metadata.REFUSED_SETTINGS),
            without_features=metadata.get(connection, metadata.WITHOUT_FEATURES) or {},
            disk=Disk.model_validate(disk) if disk else None,
            needs_token=shared.access.guarded,
        )
