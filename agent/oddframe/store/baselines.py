"""Baselines, and which of them each source is held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.errors import BaselineError
from oddframe.store import sources
from oddframe.store.database import Database, insert
from oddframe.store.tables import baselines, versions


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
        return reference_in(connection, digest)


def reference_in(connection: sa.Connection, digest: str) -> dict[str, Any]:
    query = sa.select(baselines.c.reference).where(baselines.c.hash == digest)
    found: dict[str, Any] = connection.execute(query).scalar_one()
    return found


def summaries(connection: sa.Connection, digests: Sequence[str]) -> dict[str, dict[str, Any]]:
    query = sa.select(baselines.c.hash, baselines.c.summary).where(baselines.c.hash.in_(digests))
    return dict(connection.execute(query).all())


def history(connection: sa.Connection, source_id: int) -> Sequence[Any]:
    """The rows of a source's versions, the first one first."""
    query = versions.select().where(versions.c.source_id == source_id)
    return connection.execute(query.order_by(versions.c.id)).all()


def add_version(
    connection: sa.Connection, source_id: int, normals: list[str], origin: str, memory: int, now: float
) -> None:
    row = {
        "source_id": source_id,
        "baselines": normals,
        "origin": origin,
        "memory": memory,
        "created_at": now,
    }
    connection.execute(versions.insert(), row)


def withdraw(connection: sa.Connection, row_id: int, now: float) -> None:
    connection.execute(versions.update().where(versions.c.id == row_id).values(withdrawn_at=now))


def listing(connection: sa.Connection, name: str | None = None) -> list[Listed]:
    """By source, the newest version first."""
    every = dict(connection.execute(sa.select(baselines.c.hash, baselines.c.summary)).all())
    listed = []
    for source in sources.every(connection) if name is None else [sources.named(connection, name)]:
        for number, row in reversed(list(enumerate(history(connection, source.id), 1))):
            serves = source.baselines and number == source.version
            shown = "withdrawn" if row.withdrawn_at else "active" if serves else "earlier"
            listed += [
                Listed(source.name, number, digest, shown, row.origin, row.created_at, every[digest])
                for digest in row.baselines
            ]
    return listed
