"""The views of frames that wait for a baseline: to be learnt from, or to be scored once it is there.

Each sample has a row, so every replica and command sees and deletes the same ones. Where no pixel may be stored,
the row's content is empty and stays in the memory of one replica, its holder.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.store import metadata
from oddframe.store.database import in_parts, lock
from oddframe.store.tables import samples, sources

SHARED = ""
"""The holder of samples whose content is in the database."""
_HOLDER_GONE_SECONDS = 30.0


class Sample(NamedTuple):
    frame_id: int
    source_id: int
    attempt: int
    """The only attempt that may learn from it."""
    unscored: bool
    event_time: float
    preprocessing: str
    content: bytes


@dataclass(slots=True)
class Tally:
    """One source's samples, by holder."""

    usable: Counter[str] = field(default_factory=Counter)
    """By the attempt that is under way."""
    unscored: Counter[str] = field(default_factory=Counter)

    @property
    def collected(self) -> int:
        return max(self.usable.values(), default=0)


def tallies(connection: sa.Connection, *only: int) -> defaultdict[int, Tally]:
    learning = sa.select(sources.c.id, sources.c.attempt).where(sources.c.learning.is_not(None))
    attempts = dict(connection.execute(learning).all())
    group = samples.c["source_id", "attempt", "holder", "unscored"]
    query: Any = sa.select(*group, sa.func.count()).where(
        samples.c.source_id.in_(only) if only else sa.true()
    )
    found: defaultdict[int, Tally] = defaultdict(Tally)
    for source_id, attempt, holder, unscored, count in connection.execute(query.group_by(*group)).all():
        found[source_id].usable[holder] += count * (attempt == attempts.get(source_id))
        found[source_id].unscored[holder] += count * unscored
    return found


def held(connection: sa.Connection) -> set[int]:
    """The sources with frames that are about to be scored. The rules wait for those, so as to see all in order."""
    unscored = sa.exists().where(samples.c.source_id == sources.c.id, samples.c.unscored)
    rows = connection.execute(sa.select(*sources.c["id", "phase", "baselines"]).where(unscored))
    return {row.id for row in rows if row.baselines or row.phase == "fitting"}


def remove(connection: sa.Connection, frame_ids: Sequence[int]) -> None:
    for part in in_parts(frame_ids):
        connection.execute(samples.delete().where(samples.c.frame_id.in_(part)))


def clear(connection: sa.Connection, source_id: int, *, spare_unscored: bool) -> None:
    doomed = samples.delete().where(samples.c.source_id == source_id)
    connection.execute(doomed.where(~samples.c.unscored) if spare_unscored else doomed)


def drop_outdated(connection: sa.Connection, source_id: int) -> int:
    """Delete those that were prepared under other settings than the source's newest. Returns how many."""
    own = samples.c.source_id == source_id
    newest = connection.scalar(
        sa.select(samples.c.preprocessing).where(own).order_by(samples.c.frame_id.desc()).limit(1)
    )
    return connection.execute(samples.delete().where(own, samples.c.preprocessing != newest)).rowcount


class Samples:
    """One replica's access to their content."""

    def __init__(self, *, in_memory: bool) -> None:
        self.holder = uuid.uuid4().hex if in_memory else SHARED
        self._memory: dict[int, bytes] = {}

    def add(self, connection: sa.Connection, kept: Sequence[Sample]) -> None:
        """Needs the sources' lock."""
        if self.holder != SHARED:
            self._memory.update((sample.frame_id, sample.content) for sample in kept)
            kept = [sample._replace(content=b"") for sample in kept]
        if kept:
            connection.execute(samples.insert(), [each._asdict() | {"holder": self.holder} for each in kept])

    def oldest(
        self, connection: sa.Connection, source_id: int, limit: int, attempt: int | None = None
    ) -> list[Sample]:
        """Those that an attempt may learn from, or with no attempt those that are to be scored."""
        wanted = samples.c.unscored if attempt is None else samples.c.attempt == attempt
        query = sa.select(*samples.c[Sample._fields]).where(
            samples.c.source_id == source_id, samples.c.holder == self.holder, wanted
        )
        rows = connection.execute(query.order_by(samples.c.event_time, samples.c.frame_id).limit(limit))
        found = (Sample._make((*row[:-1], row.content or self._memory.get(row.frame_id))) for row in rows)
        return [sample for sample in found if sample.content]

    def sweep(self, connection: sa.Connection, now: float, *, leaving: bool = False) -> None:
        """Show that this holder is alive, and delete rows without content and content without a row."""
        lock(connection, "sources")
        before = metadata.get(connection, "holders") or {}
        alive = {holder: seen for holder, seen in before.items() if now - seen < _HOLDER_GONE_SECONDS}
        if self.holder != SHARED:
            alive[self.holder] = 0 if leaving else now
        if alive != before:
            metadata.put(connection, "holders", alive)
        # A replica that may store no pixel also deletes those that were stored before.
        spared = [holder for holder, seen in alive.items() if seen] + [SHARED] * (self.holder == SHARED)
        lost = sa.select(samples.c.frame_id).where(samples.c.holder.not_in(spared))
        remove(connection, connection.scalars(lost).all())
        own = sa.select(samples.c.frame_id).where(samples.c.holder == self.holder)
        if self._memory:
            self._memory = {frame: self._memory[frame] for frame in connection.scalars(own)}
