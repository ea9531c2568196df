"""Whole rows of frames, for people and programs that ask about particular ones."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oddframe.errors import InputError
from oddframe.records import Observation
from oddframe.store.observations import COLUMNS, observation
from oddframe.store.tables import frames, sources


@dataclass(frozen=True, slots=True)
class StoredFrame:
    seen: Observation
    source_id: int
    source: str
    origin: str
    partition: int
    offset: int
    item: int
    message_id: str | None
    meta: dict[str, Any] | None


_ROWS = sa.select(
    *COLUMNS,
    frames.c.source_id,
    sa.select(sources.c.name).where(sources.c.id == frames.c.source_id).scalar_subquery(),
    *frames.c["origin", "origin_partition", "origin_offset", "item", "message_id", "meta"],
)


def one(connection: sa.Connection, frame_id: int) -> StoredFrame:
    frame = several(connection, [frame_id]).get(frame_id)
    if frame is None:
        raise InputError(f"there is no frame {frame_id}; it may have expired")
    return frame


def several(connection: sa.Connection, ids: Collection[int]) -> dict[int, StoredFrame]:
    return {frame.seen.frame_id: frame for frame in _read(connection, _ROWS.where(frames.c.id.in_(ids)))}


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


def latest(connection: sa.Connection, source_id: int, count: int) -> list[Observation]:
    """The source's last frames, in event time."""
    query = sa.select(*COLUMNS).where(frames.c.source_id == source_id)
    rows = connection.execute(query.order_by(frames.c.event_time.desc(), frames.c.id.desc()).limit(count))
    return [observation(row) for row in rows][::-1]


def _read(connection: sa.Connection, query: Any) -> list[StoredFrame]:
    return [StoredFrame(observation(row), *row[len(COLUMNS) :]) for row in connection.execute(query).all()]
