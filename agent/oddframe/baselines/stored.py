"""Baselines in the database: their files, and the steps of their life."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec

import sqlalchemy as sa

from oddframe.baselines.lifecycle import Life, Version, abandon
from oddframe.detectors.reference import Reference
from oddframe.store import baselines, looks, samples, sources
from oddframe.store.database import Database, lock

if TYPE_CHECKING:
    from oddframe.baselines.file import Baseline

_P = ParamSpec("_P")
_EARLIER_MEMORIES = 3
"""Kept for a roll back to return to."""
_STATE = ("baselines", "phase", "attempt", "memory", "learning", "origin", "problem", "wait_until")


def change(
    connection: sa.Connection,
    source_id: int,
    step: Callable[Concatenate[Life, _P], Life],
    *arguments: _P.args,
    **named: _P.kwargs,
) -> Life:
    """Take one step of `lifecycle`. Nothing else changes a source's versions or its attempt."""
    lock(connection, "sources")
    source, rows = sources.numbered(connection, source_id), baselines.history(connection, source_id)
    history = tuple(
        Version(row.baselines, row.origin, row.memory, row.withdrawn_at is not None) for row in rows
    )
    before = Life(source.name, history, **{name: getattr(source, name) for name in _STATE})
    after = step(before, *arguments, **named)
    state = {name: getattr(after, name) for name in _STATE}
    sources.update(connection, source_id, version=after.version, **state)
    for version in after.history[len(history) :]:
        baselines.add_version(
            connection, source_id, version.baselines, version.origin, version.memory, time.time()
        )
    if after.version < before.version:
        baselines.withdraw(connection, rows[before.version - 1].id, time.time())
    if after.attempt != before.attempt or after.phase not in ("collecting", "fitting"):
        samples.clear(connection, source_id, spare_unscored=bool(after.baselines))
    if after.memory != before.memory:
        if after.memory == after.attempt > before.attempt and (
            after.learning == "besides" or (len(after.baselines) > 1 and not after.learning)
        ):
            looks.copy(connection, looks.Key(source_id, before.memory), after.memory)
        standing = [version.memory for version in after.history if not version.withdrawn]
        looks.forget(
            connection, source_id, keep=[after.memory, *list(dict.fromkeys(standing))[-_EARLIER_MEMORIES:]]
        )
    return after


def retire(connection: sa.Connection, source_id: int) -> None:
    change(connection, source_id, abandon)
    samples.clear(connection, source_id, spare_unscored=False)
    sources.update(connection, source_id, retired=True, retired_at=time.time())


def store_baseline(connection: sa.Connection, baseline: Baseline) -> None:
    """With its summary and reference beside it, for readers that do not open the file."""
    summary, reference = baseline.summary.model_dump(mode="json"), baseline.reference.model_dump(mode="json")
    baselines.add(connection, baseline.hash, baseline.to_bytes(), summary, reference, time.time())


def stored_reference(db: Database, digest: str) -> Reference:
    return Reference.model_validate(baselines.reference(db, digest))
