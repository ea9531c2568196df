"""Whole rows of frames, for people and programs that ask about particular ones."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.records import Observation, Position
from oddframe.store.database import in_parts
from oddframe.store.frames import POSITION, position
from oddframe.store.observations import COLUMNS, observation
from oddframe.store.tables import frames, minutes, sources


@dataclass(frozen=True, slots=True)
class StoredFrame:
    seen: Observation
    position: Position
    source_id: int
    source: str
    item: int

    @property
    def message_id(self) -> str | None:
        return self.seen.message_id

    @property
    def meta(self) -> dict[str, Any] | None:
        return None if self.seen.meta is None else dict(self.seen.meta)


_ROWS = sa.select(
    *COLUMNS,
    *POSITION,
    frames.c.source_id,
    sa.select(sources.c.name).where(sources.c.id == frames.c.source_id).scalar_subquery(),
    frames.c.item,
)


def one(connection: sa.Connection, frame_id: int) -> StoredFrame:
    frame = several(connection, [frame_id]).get(frame_id)
    if frame is None:
        raise InputError(f"there is no frame {frame_id}; it may have expired")
    return frame


def several(connection: sa.Connection, ids: Collection[int]) -> dict[int, StoredFrame]:
    queries = (_ROWS.where(frames.c.id.in_(part)) for part in in_parts(list(ids)))
    return {frame.seen.frame_id: frame for query in queries for frame in _read(connection, query)}


def listing(
    connection: sa.Connection,
    limit: int,
    *,
    source_id: int | None,
    message_id: str | None,
    since: float | None,
    until: float | None,
    after_id: int = 0,
) -> list[StoredFrame]:
    """In event time. Of the frames at `since` itself, only those after `after_id`: the next page starts so."""
    time = frames.c.event_time
    query = _ROWS.order_by(time, frames.c.id).limit(limit)
    if source_id is not None:
        query = query.where(frames.c.source_id == source_id)
    if message_id is not None:
        query = query.where(frames.c.message_id == message_id)
    if since is not None:
        query = query.where(time >= since, (time > since) | (frames.c.id > after_id))
    if until is not None:
        query = query.where(time <= until)
    return _read(connection, query)


def rejects(
    connection: sa.Connection, source_id: int, since: float, until: float, limit: int
) -> list[StoredFrame]:
    """The newest first. No index has the status, so the roll-ups say which minutes to read."""
    time, period = frames.c.event_time, minutes.c.period
    marked = sa.select(period).where(
        minutes.c.source_id == source_id,
        minutes.c.rejected > 0,
        period.between(int(since // 60), int(until // 60)),
    )
    query = _ROWS.where(frames.c.source_id == source_id, frames.c.status == "rejected")
    found: list[StoredFrame] = []
    for minute in connection.scalars(marked.order_by(period.desc()).limit(limit + 1)).all():
        part = query.where(
            time.between(max(since, 60 * minute), min(until, 60 * minute + 60)), time < 60 * minute + 60
        )
        found += _read(connection, part.order_by(time.desc(), frames.c.id.desc()).limit(limit - len(found)))
        if len(found) == limit:
            break
    return found


def latest(connection: sa.Connection, source_id: int, count: int) -> list[Observation]:
    """The source's last frames, in event time."""
    query = sa.select(*COLUMNS).where(frames.c.source_id == source_id)
    rows = connection.execute(query.order_by(frames.c.event_time.desc(), frames.c.id.desc()).limit(count))
    return [observation(row) for row in rows][::-1]


def _read(connection: sa.Connection, query: Any) -> list[StoredFrame]:
    start, end = len(COLUMNS), len(COLUMNS) + len(POSITION)
    return [
        StoredFrame(observation(row), position(*row[start:end]), *row[end:])
        for row in connection.execute(query).all()
    ]
