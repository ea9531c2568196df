"""Sources, and the state that each is in."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.store import samples
from oddframe.store.database import lock
from oddframe.store.frames import ORIGIN
from oddframe.store.tables import alerts, frames, hours, rule_states, sources

OVERFLOW = "(other)"
"""The one source that all names past the limit share."""

Learning = Literal["instead", "besides"]
Phase = Literal["collecting", "fitting", "active", "failed", "withdrawn"]
State = Literal["warming up", "normal", "alerting", "silent", "unreadable"]


@dataclass(frozen=True, slots=True)
class Source:
    """`baselines.lifecycle` explains the fields that it shares with `Life`."""

    id: int
    name: str
    baselines: list[str]
    given: str | None
    version: int
    phase: Phase
    attempt: int
    memory: int
    learning: Learning | None
    origin: str
    problem: str | None
    wait_until: float | None
    muted_until: float | None
    retired: bool


@dataclass(frozen=True, slots=True)
class Overview:
    source: Source
    state: State
    last_seen: float | None
    collected: int
    """Frames collected towards a new baseline."""
    reasons: list[str]
    """Of its open alerts."""

    @property
    def learning(self) -> Learning | None:
        """Without automatic refits, which nobody began and nobody need wait for."""
        return None if self.source.origin == "refitted" else self.source.learning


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


def register(connection: sa.Connection, names: list[str], now: float, limit: int | None = None) -> list[str]:
    """Add the names that are new, as far as the limit allows. Returns those that found no place."""
    lock(connection, "sources")
    retired = dict(connection.execute(sa.select(sources.c.name, sources.c.retired)).all())
    new = [name for name in dict.fromkeys(names) if name not in retired]
    counted = sum(not retired[name] for name in retired.keys() - {OVERFLOW})
    room = len(new) if limit is None else max(0, limit - counted)
    if rows := [
        {"name": name, "created_at": now, "baselines": [], "learning": "instead"} for name in new[:room]
    ]:
        connection.execute(sources.insert(), rows)
    return new[room:]


def last_origin(connection: sa.Connection, source_id: int) -> str:
    query = sa.select(ORIGIN).where(frames.c.source_id == source_id)
    return connection.scalar(query.order_by(frames.c.event_time.desc()).limit(1)) or ""


def one_offs(connection: sa.Connection, registered_before: float) -> list[int]:
    """The sources that have sent one message at most and have no baseline of their own, the oldest first."""
    first, last = (
        sa.select(end(frames.c.event_time)).where(frames.c.source_id == sources.c.id).scalar_subquery()
        for end in (sa.func.min, sa.func.max)
    )
    query = sa.select(sources.c.id).where(
        ~sources.c.retired,
        sources.c.name != OVERFLOW,
        sources.c.created_at < registered_before,
        (sources.c.version == 0) | sources.c.given.is_not(None),
        first.is_not_distinct_from(last),
    )
    return list(connection.scalars(query.order_by(sources.c.id)))


def update(connection: sa.Connection, source_id: int, **values: Any) -> None:
    connection.execute(sources.update().where(sources.c.id == source_id).values(values))


def overview(connection: sa.Connection) -> list[Overview]:
    last_seen = dict(connection.execute(sa.select(rule_states.c.source_id, rule_states.c.last_seen)).all())
    tallies = samples.tallies(connection)
    firing: dict[str, list[Any]] = {}
    open_alerts = sa.select(*alerts.c["source", "kind", "reason"]).where(alerts.c.resolved_at.is_(None))
    for row in connection.execute(open_alerts.order_by(alerts.c.started_at)):
        firing.setdefault(row.source, []).append(row)
    own = sa.exists().where(hours.c.source_id == sources.c.id)
    never_read = sa.case(
        (own.where(hours.c.scored + hours.c.warming > 0), False), else_=own.where(hours.c.rejected > 0)
    )
    unreadable = set(connection.scalars(sa.select(sources.c.id).where(never_read)))
    return [
        Overview(
            source,
            _state(source, {row.kind for row in firing.get(source.name, ())}, source.id in unreadable),
            last_seen.get(source.id),
            tallies[source.id].collected,
            list(dict.fromkeys(row.reason for row in firing.get(source.name, ()))),
        )
        for source in every(connection)
        if not source.retired
    ]


def _state(source: Source, firing: set[str], unreadable: bool) -> State:
    if firing:
        return "silent" if "silent" in firing else "alerting"
    return "unreadable" if unreadable else "normal" if source.baselines else "warming up"


def totals(connection: sa.Connection) -> dict[int, dict[str, int]]:
    """Each source's frames by status, as far as the rules have seen them."""
    statuses = ("scored", "rejected", "skipped", "warming")
    query = sa.select(hours.c.source_id, *(sa.func.sum(hours.c[status]) for status in statuses))
    return {
        row[0]: dict(zip(statuses, map(int, row[1:]), strict=True))
        for row in connection.execute(query.group_by(hours.c.source_id))
    }
