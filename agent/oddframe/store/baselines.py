"""Baselines, and which of them each source is held to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.errors import BaselineError
from oddframe.store import sources
from oddframe.store.database import Database, insert
from oddframe.store.sources import Source
from oddframe.store.tables import baselines, samples, versions

MAX_NORMALS = 8


@dataclass(frozen=True, slots=True)
class Listed:
    """One baseline in one version of a source's normals."""

    source: str
    version: int
    baseline: str
    state: str
    """active, earlier or withdrawn"""
    origin: str
    created_at: float
    summary: dict[str, Any]


def add(
    connection: sa.Connection,
    digest: str,
    content: bytes,
    summary: Mapping[str, Any],
    reference: Mapping[str, Any],
    now: float,
) -> None:
    row = {"hash": digest, "content": content, "summary": summary, "reference": reference, "created_at": now}
    connection.execute(insert(connection, baselines).on_conflict_do_nothing(), row)


def content(connection: sa.Connection, prefix: str) -> bytes:
    """The file of the one baseline whose hash begins so."""
    matching = baselines.c.hash.startswith(prefix, autoescape=True)
    found: list[bytes] = list(connection.scalars(sa.select(baselines.c.content).where(matching).limit(2)))
    if len(found) != 1:
        raise BaselineError(
            f"{'several baselines have' if found else 'no baseline has'} a hash that begins {prefix!r}; "
            "`oddframe baselines list` shows them"
        )
    return found[0]


def reference(db: Database, digest: str) -> dict[str, Any]:
    with db.read() as connection:
        found: dict[str, Any] = connection.execute(
            sa.select(baselines.c.reference).where(baselines.c.hash == digest)
        ).scalar_one()
    return found


def activate(
    connection: sa.Connection, source: Source, digest: str, *, besides: bool, origin: str, now: float
) -> None:
    """Make a stored baseline the source's normal, and end any learning."""
    normals = list(dict.fromkeys([*source.baselines, digest])) if besides else [digest]
    _within_limit(source, len(normals))
    if normals != source.baselines:
        row = {"source_id": source.id, "baselines": normals, "origin": origin, "created_at": now}
        connection.execute(versions.insert(), row)
    _settle(connection, source, normals)


def accept(connection: sa.Connection, source: Source, *, besides: bool) -> None:
    """Ask the agent to learn a baseline from the source's next frames."""
    if not source.baselines:
        raise BaselineError(f"{source.name} is still learning its first baseline")
    _within_limit(source, len(source.baselines) + 1 if besides else 1)
    _start_learning(connection, source, learning="besides" if besides else "instead")


def reset(connection: sa.Connection, source: Source) -> None:
    """Have the source warm up again. Its baselines stay in its history."""
    _start_learning(connection, source, learning="instead", baselines=[])


def _start_learning(connection: sa.Connection, source: Source, **values: Any) -> None:
    sources.update(connection, source.id, problem=None, fit_lease_until=None, **values)
    connection.execute(samples.delete().where(samples.c.source_id == source.id))


def _within_limit(source: Source, normals: int) -> None:
    if normals > MAX_NORMALS:
        raise BaselineError(f"{source.name} already has {MAX_NORMALS} normals, which is the limit")


def roll_back(connection: sa.Connection, source: Source, now: float) -> list[str]:
    """Call off a change that is being learnt, or else withdraw the last one. Returns the normals then in force."""
    if source.learning and source.baselines:
        return _settle(connection, source, source.baselines)
    standing = connection.execute(
        sa.select(versions.c.id, versions.c.baselines)
        .where(versions.c.source_id == source.id, versions.c.withdrawn_at.is_(None))
        .order_by(versions.c.id.desc())
        .limit(2)
    ).all()
    if standing and not source.baselines:
        return _settle(connection, source, standing[0].baselines)
    if len(standing) < 2:
        raise BaselineError(f"{source.name} has no earlier baseline to go back to")
    connection.execute(versions.update().where(versions.c.id == standing[0].id).values(withdrawn_at=now))
    return _settle(connection, source, standing[1].baselines)


def _settle(connection: sa.Connection, source: Source, normals: list[str]) -> list[str]:
    sources.update(
        connection, source.id, baselines=normals, learning=None, problem=None, fit_lease_until=None
    )
    return normals


def listing(connection: sa.Connection, name: str | None = None) -> list[Listed]:
    """By source, the newest version first."""
    summaries = dict(connection.execute(sa.select(baselines.c.hash, baselines.c.summary)).all())
    history: dict[int, list[Any]] = {}
    for row in connection.execute(versions.select().order_by(versions.c.id)):
        history.setdefault(row.source_id, []).append(row)
    listed = []
    for source in sources.every(connection) if name is None else [sources.named(connection, name)]:
        state = "active" if source.baselines else "earlier"
        for number, row in reversed(list(enumerate(history.get(source.id, []), 1))):
            shown = "withdrawn" if row.withdrawn_at else state
            state = state if row.withdrawn_at else "earlier"
            listed += [
                Listed(source.name, number, digest, shown, row.origin, row.created_at, summaries[digest])
                for digest in row.baselines
            ]
    return listed
