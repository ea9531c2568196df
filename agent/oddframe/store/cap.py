"""Holds the database to `retention.max_size`, by dropping old calm frames first."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from oddframe.store import metadata, retention, usage
from oddframe.store.database import Database
from oddframe.store.tables import alerts, frames, marks, pending, pictures, samples, sources

_CALM_SURPRISE = 2.0
"""One normal frame in a hundred is above it."""
_LEAST_FRAME_SHARE = 0.5
"""Of the cap. Frames keep it even if the other tables need more than the rest."""
_WHOLE_SHARE = 0.5
"""Of the frames. The newest stay whole, or a long fault's frames would crowd out everything since."""
_MOST_SHARE_A_ROUND = 0.1
"""Of the frames. Then the database is measured again, so that an error in a frame's size cannot add up."""

_IN_USE = sa.exists().where(pending.c.frame_id == frames.c.id) | sa.exists().where(
    samples.c.frame_id == frames.c.id
)


def steps(db: Database, max_size: int) -> Iterator[None]:
    """Yields after each transaction, and ends once the database fits or nothing more may go."""
    while True:
        with db.read() as connection:
            now = usage.measure(connection)
        if now.size <= max_size or not now.frame_bytes:
            return
        fitting = now.frames - (now.size - max_size) / now.frame_bytes
        least = max(_LEAST_FRAME_SHARE * max_size / now.frame_bytes, (1 - _MOST_SHARE_A_ROUND) * now.frames)
        drop = partial(_drop, keep=int(max(fitting, least)))
        if not retention.delete(db, drop):
            return
        yield
        while retention.delete(db, drop):
            yield


def _drop(connection: sa.Connection, limit: int, keep: int) -> int:
    """Returns how many frames it went through."""
    rows = usage.rows(connection)
    if (excess := sum(rows) - keep) <= 0:
        return 0
    if (old := rows.whole - int(_WHOLE_SHARE * keep)) > 0:
        return _thin(connection, min(limit, old), excess)
    oldest = sa.select(frames.c.id).where(~_IN_USE).order_by(frames.c.id).limit(min(limit, excess))
    return retention.remove_frames(connection, list(connection.scalars(oldest)))


def _thin(connection: sa.Connection, limit: int, excess: int) -> int:
    """Of the oldest frames that have not been through this, drop up to `excess` that nobody will ask for."""
    shown = sa.exists().where(pictures.c.frame_id == frames.c.id)
    marked = sa.exists().where(marks.c.frame_id == frames.c.id)
    calm = (frames.c.status != "rejected") & (sa.func.coalesce(frames.c.surprise, 0) < _CALM_SURPRISE)
    query = sa.select(
        *frames.c["id", "source_id", "event_time"],
        (calm & ~shown & ~marked).label("calm"),
        _IN_USE.label("in_use"),
    ).where(frames.c.id > (metadata.get(connection, usage.THINNED_UNTIL) or 0))
    if not (oldest := connection.execute(query.order_by(frames.c.id).limit(limit)).all()):
        return 0
    spans = _alert_spans(connection, oldest)
    dropped = [
        row.id
        for row in oldest
        if row.calm
        and not row.in_use
        and not any(start <= row.event_time <= end for start, end in spans.get(row.source_id, ()))
    ][:excess]
    retention.remove_frames(connection, dropped)
    metadata.put(connection, usage.THINNED_UNTIL, dropped[-1] if len(dropped) == excess else oldest[-1].id)
    return len(oldest)


def _alert_spans(connection: sa.Connection, rows: Sequence[Any]) -> dict[int, list[tuple[float, float]]]:
    """By source, when it had an alert. A frozen camera's frames, or those of a drift, may each look calm."""
    first, last = min(row.event_time for row in rows), max(row.event_time for row in rows)
    query = (
        sa.select(sources.c.id, alerts.c.started_at, alerts.c.resolved_at)
        .join_from(alerts, sources, sources.c.name == alerts.c.source)
        .where(alerts.c.kind != "top_k", alerts.c.started_at <= last)
        .where(alerts.c.resolved_at.is_(None) | (alerts.c.resolved_at >= first))
    )
    spans: dict[int, list[tuple[float, float]]] = {}
    for source_id, start, end in connection.execute(query):
        spans.setdefault(source_id, []).append((start, end or last))
    return spans
