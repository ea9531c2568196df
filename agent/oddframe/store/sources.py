"""Sources, and the state that each is in."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store.database import lock
from oddframe.store.tables import alerts, hours, rule_states, samples, sources

OVERFLOW = "(other)"
"""The one source that all names past the limit share."""

Learning = Literal["instead", "besides"]
State = Literal["warming up", "normal", "alerting", "silent"]


@dataclass(frozen=True, slots=True)
class Source:
    id: int
    name: str
    baselines: list[str]
    given: str | None
    learning: Learning | None
    problem: str | None
    muted_until: float | None
    retired: bool


@dataclass(frozen=True, slots=True)
class Overview:
    source: Source
    state: State
    last_seen: float | None
    collected: int
    """Frames collected towards a new baseline."""


_SOURCE = sa.select(*sources.c[tuple(Source.__dataclass_fields__)]).order_by(sources.c.name)


def every(connection: sa.Connection) -> list[Source]:
    return [Source(*row) for row in connection.execute(_SOURCE)]


def named(connection: sa.Connection, name: str) -> Source:
    row = connection.execute(_SOURCE.where(sources.c.name == name)).first()
    if row is None:
        raise InputError(f"there is no source called {name!r}; `oddframe sources` lists them")
    return Source(*row)


def numbered(connection: sa.Connection, source_id: int) -> Source:
    row = connection.execute(_SOURCE.where(sources.c.id == source_id)).first()
    if row is None:
        raise InputError(f"there is no source number {source_id}")
    return Source(*row)


def register(connection: sa.Connection, names: list[str], now: float, limit: int | None = None) -> None:
    """Add the names that are new, as far as the limit allows; past it, add OVERFLOW."""
    lock(connection, "sources")
    retired = dict(connection.execute(sa.select(sources.c.name, sources.c.retired)).all())
    known = retired.keys()
    counted = sum(not retired[name] for name in known - {OVERFLOW})
    new = [name for name in dict.fromkeys(names) if name not in known]
    if limit is not None and len(new) > (room := max(0, limit - counted)):
        new = list(dict.fromkeys([*new[:room], OVERFLOW]).keys() - known)
    if new:
        rows = [{"name": name, "created_at": now, "baselines": [], "learning": "instead"} for name in new]
        connection.execute(sources.insert(), rows)


def update(connection: sa.Connection, source_id: int, **values: Any) -> None:
    connection.execute(sources.update().where(sources.c.id == source_id).values(values))


def lease_fit(connection: sa.Connection, source_id: int, now: float, seconds: float) -> bool:
    """Claim the source's fit for this replica, unless another has it."""
    free = sa.or_(sources.c.fit_lease_until.is_(None), sources.c.fit_lease_until < now)
    claim = sources.update().where(sources.c.id == source_id, sources.c.learning.is_not(None), free)
    return connection.execute(claim.values(fit_lease_until=now + seconds)).rowcount == 1


def overview(connection: sa.Connection) -> list[Overview]:
    last_seen = dict(connection.execute(sa.select(rule_states.c.source_id, rule_states.c.last_seen)).all())
    count = sa.select(samples.c.source_id, sa.func.count()).group_by(samples.c.source_id)
    collected = dict(connection.execute(count).all())
    firing: dict[str, set[str]] = {}
    for name, kind in connection.execute(
        sa.select(*alerts.c["source", "kind"]).where(alerts.c.resolved_at.is_(None))
    ):
        firing.setdefault(name, set()).add(kind)
    return [
        Overview(
            source,
            _state(source, firing.get(source.name, set())),
            last_seen.get(source.id),
            collected.get(source.id, 0),
        )
        for source in every(connection)
        if not source.retired
    ]


def _state(source: Source, firing: set[str]) -> State:
    if firing:
        return "silent" if "silent" in firing else "alerting"
    return "normal" if source.baselines else "warming up"


def totals(connection: sa.Connection) -> dict[int, dict[str, int]]:
    """Each source's frames by status, as far as the rules have seen them."""
    statuses = ("scored", "rejected", "skipped", "warming")
    query = sa.select(hours.c.source_id, *(sa.func.sum(hours.c[status]) for status in statuses))
    return {
        row[0]: dict(zip(statuses, map(int, row[1:]), strict=True))
        for row in connection.execute(query.group_by(hours.c.source_id))
    }
