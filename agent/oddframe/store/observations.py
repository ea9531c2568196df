"""Reads frames back as the rules see them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from oddframe.detectors.channels import unpack
from oddframe.records import Observation, Score, ViewScore
from oddframe.store.database import Database
from oddframe.store.frames import LATENESS
from oddframe.store.names import text_of
from oddframe.store.tables import COMPRESSORS, frames, pending, sources

_PAGE = 5000
# Seconds. No frame waits this long, so one that is due later was stored under a clock that was ahead.
_WRONG_CLOCK = 3600.0
_VIEW = ("nll", *COMPRESSORS)
COLUMNS: tuple[sa.ColumnElement[Any], ...] = (
    *frames.c["id", "event_time", "arrived_at", "status", "error"],
    text_of(frames.c.baseline_id).label("baseline"),
    *frames.c["surprise", "signals", "width", "height", "digest"],
    *(frames.c[view + name] for view in ("", "detail_") for name in _VIEW),
    *frames.c["code", "collected", "meta", "message_id"],
)


class Waiting(NamedTuple):
    source_id: int
    again: bool
    observation: Observation
    since_retirement: bool = True
    """It was stored after its source was last retired, if that ever was."""


def observation(row: Sequence[Any], *, again: bool = False) -> Observation:
    """From a row that begins with COLUMNS."""
    frame_id, event_time, arrived_at, status, error, baseline, surprise, signals, *size, digest = row[:11]
    code, collected, meta, message_id = row[len(COLUMNS) - 4 : len(COLUMNS)]
    score, channels = None, unpack(signals)
    if status == "scored":
        scene, detail = row[11 : 11 + len(_VIEW)], row[11 + len(_VIEW) : 11 + 2 * len(_VIEW)]
        views = _view(scene), None if detail[0] is None else _view(detail)
        score = Score(baseline, *views, surprise, channels, size[0], size[1], digest, code)
    return Observation(
        frame_id,
        event_time,
        arrived_at,
        status,
        score,
        error,
        channels,
        bool(collected),
        again,
        meta,
        message_id,
    )


def _view(values: Sequence[Any]) -> ViewScore:
    lengths = {name: bits for name, bits in zip(COMPRESSORS, values[1:], strict=True) if bits is not None}
    return ViewScore(values[0], lengths)


def take(
    connection: sa.Connection, *, arrived_by: float, now: float, held: Collection[int], limit: int
) -> list[Waiting]:
    """Remove the oldest frames that arrived by then or have waited long enough. Returns them in event time."""
    due = (
        sa.select(*pending.c["frame_id", "source_id", "again"])
        .where((pending.c.arrived_at <= arrived_by) | ~pending.c.due_at.between(now, now + _WRONG_CLOCK))
        .where(pending.c.source_id.not_in(held))
        .order_by(pending.c.arrived_at, pending.c.frame_id)
        .limit(limit)
        .subquery()
    )
    since_retirement = sources.c.retired_at.is_(None) | (frames.c.stored_at > sources.c.retired_at)
    rows = connection.execute(
        sa.select(*COLUMNS, since_retirement, due.c.source_id, due.c.again)
        .join_from(due, frames, frames.c.id == due.c.frame_id)
        .join(sources, sources.c.id == due.c.source_id)
        .order_by(frames.c.event_time, frames.c.id)
    ).all()
    if rows:
        connection.execute(pending.delete().where(pending.c.frame_id.in_([row[0] for row in rows])))
    return [Waiting(row[-2], row[-1], observation(row, again=row[-1]), row[-3]) for row in rows]


def earliest_pending(connection: sa.Connection, held: Collection[int] = ()) -> float | None:
    """When the first frame that the rules have yet to see arrived."""
    free = pending.c.source_id.not_in(held)
    first = connection.scalar(
        sa.select(pending.c.arrived_at).where(free).order_by(pending.c.arrived_at).limit(1)
    )
    if first is None:
        return None
    near = sa.select(pending.c.frame_id).where(free, pending.c.arrived_at <= first + LATENESS)
    earliest: float | None = connection.scalar(
        sa.select(sa.func.min(frames.c.arrived_at)).where(frames.c.id.in_(near))
    )
    return earliest


def stored(
    db: Database, source: str, since: float | None = None, until: float | None = None
) -> Iterator[Observation]:
    """A source's frames in event time, read a page at a time so that no transaction stays open."""
    source_id = sa.select(sources.c.id).where(sources.c.name == source).scalar_subquery()
    query = sa.select(*COLUMNS).where(frames.c.source_id == source_id)
    if until is not None:
        query = query.where(frames.c.event_time <= until)
    time, last = since or 0.0, -1
    while True:
        after = (frames.c.event_time >= time) & ((frames.c.event_time > time) | (frames.c.id > last))
        with db.read() as connection:
            rows = connection.execute(
                query.where(after).order_by(*frames.c["event_time", "id"]).limit(_PAGE)
            ).all()
        yield from map(observation, rows)
        if len(rows) < _PAGE:
            return
        last, time = rows[-1][:2]
