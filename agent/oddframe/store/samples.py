"""The views of frames that wait for a baseline: to be learnt from, or to be scored once it is there."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from oddframe.store.database import in_parts
from oddframe.store.tables import samples


class Sample(NamedTuple):
    frame_id: int
    source_id: int
    event_time: float
    preprocessing: str
    content: bytes


class Samples:
    """Kept in the database, where replicas and restarts share them, or in memory if no pixel may be stored."""

    def __init__(self, *, in_memory: bool) -> None:
        self._lock = threading.Lock()
        self._memory = None
        if in_memory:
            self._memory = sa.create_engine(
                "sqlite://", poolclass=sa.StaticPool, connect_args={"check_same_thread": False}
            )
            samples.create(self._memory)

    @contextmanager
    def _at(self, connection: sa.Connection) -> Iterator[sa.Connection]:
        if self._memory is None:
            yield connection
        else:
            with self._lock, self._memory.begin() as memory:
                yield memory

    def add(self, connection: sa.Connection, kept: Sequence[Sample]) -> None:
        if rows := [sample._asdict() for sample in kept]:
            with self._at(connection) as here:
                # A transaction that failed leaves its rows in memory, and SQLite hands its ids out again.
                here.execute(samples.insert().prefix_with("OR REPLACE", dialect="sqlite"), rows)

    def counts(self, connection: sa.Connection) -> dict[int, int]:
        with self._at(connection) as here:
            return dict(
                here.execute(
                    sa.select(samples.c.source_id, sa.func.count()).group_by(samples.c.source_id)
                ).all()
            )

    def waiting_sources(self, connection: sa.Connection) -> set[int]:
        """Cheaper than `counts`: one probe of the index for each source that has samples."""
        after = sa.select(sa.func.min(samples.c.source_id)).where(samples.c.source_id > sa.bindparam("last"))
        found = [0]
        with self._at(connection) as here:
            while source_id := here.scalar(after, {"last": found[-1]}):
                found.append(source_id)
        return set(found[1:])

    def oldest(self, connection: sa.Connection, source_id: int, limit: int) -> list[Sample]:
        query = sa.select(*samples.c[Sample._fields]).where(samples.c.source_id == source_id)
        with self._at(connection) as here:
            rows = here.execute(query.order_by(samples.c.event_time, samples.c.frame_id).limit(limit))
            return [Sample(*row) for row in rows]

    def remove(self, connection: sa.Connection, frame_ids: Sequence[int]) -> None:
        with self._at(connection) as here:
            for part in in_parts(frame_ids):
                here.execute(samples.delete().where(samples.c.frame_id.in_(part)))
