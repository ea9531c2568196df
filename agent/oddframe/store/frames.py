"""Writes one row for each frame."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from oddframe.detectors.channels import pack, unpack
from oddframe.records import Outcome, Score, ViewScore
from oddframe.store import meta
from oddframe.store.database import in_parts, insert
from oddframe.store.tables import COMPRESSORS, HOUR, frames, pending
from oddframe.text import printable

_Outcome = TypeVar("_Outcome", bound=Outcome)
# Frames wait for slower partitions, so that the rules see them in order, but one that is stuck must not hold up
# every alert. An unkeyed source waits longer: seen out of order, its one fault would be two incidents.
_LONGEST_WAIT = {False: 30.0, True: 600.0}
LATENESS = 10.0
"""A producer's batches reach their partitions at different moments, so unkeyed frames wait this long too."""
_LONGEST_ERROR = 1000
_IDENTITY = ("origin", "origin_partition", "origin_offset", "item", "stamp")
POSITION = frames.c["input", "origin", "origin_partition", "origin_offset", "stamp"]
"""The fields of a Position, in order."""


def add(connection: sa.Connection, outcomes: Sequence[_Outcome], now: float) -> dict[int, _Outcome]:
    """Store the frames that have no row yet and queue them for the rules. Returns those, by id, in order."""
    by_identity = {_identity(outcome): outcome for outcome in outcomes}
    if not by_identity:
        return {}
    rows = [
        dict(
            zip(_IDENTITY, identity, strict=True),
            input=outcome.frame.position.input,
            source_id=outcome.source_id,
            event_time=outcome.frame.event_time,
            hour=int(outcome.frame.event_time // HOUR),
            arrived_at=outcome.frame.arrived_at,
            stored_at=now,
            message_id=outcome.frame.message_id,
            meta=outcome.frame.meta,
            status=outcome.status,
            # A codec may quote the bytes that it met, and PostgreSQL refuses NUL.
            error=outcome.error and printable(outcome.error[:_LONGEST_ERROR]),
            **_score_columns(outcome.score, outcome.channels),
        )
        for identity, outcome in by_identity.items()
    ]
    statement = (
        insert(connection, frames)
        .on_conflict_do_nothing(index_elements=_IDENTITY)
        .returning(frames.c.id, *frames.c[_IDENTITY])
    )
    added = {row[0]: by_identity[row[1:]] for row in sorted(connection.execute(statement, _trimmed(rows)))}
    if added:
        connection.execute(pending.insert(), [_turn(frame, outcome, now) for frame, outcome in added.items()])
        meta.register(connection, (outcome.frame.meta for outcome in added.values()))
    return added


def settle(connection: sa.Connection, results: Mapping[int, Score | str], now: float) -> None:
    """Give warming frames their scores, or their reasons for having none. Needs the rules' lock."""
    warming = channels(connection, list(results), frames.c.status == "warming")
    rows = [
        {"frame": frame, "status": "rejected", "error": result} | _score_columns(None, own)
        if isinstance(result := results[frame], str)
        else {"frame": frame, "status": "scored", "error": None} | _score_columns(result, own)
        for frame, own in warming.items()
    ]
    if rows:
        connection.execute(frames.update().where(frames.c.id == sa.bindparam("frame")), rows)
    due_at = sa.literal(now + _LONGEST_WAIT[False], pending.c.due_at.type)
    turns = sa.select(*frames.c["id", "source_id", "arrived_at"], due_at, sa.true()).where(
        frames.c.id.in_(list(warming))
    )
    connection.execute(
        insert(connection, pending).from_select(pending.c.keys(), turns).on_conflict_do_nothing()
    )


def channels(connection: sa.Connection, ids: Sequence[int], *only: Any) -> dict[int, dict[str, float]]:
    query = sa.select(*frames.c["id", "signals"]).where(*only)
    parts = (connection.execute(query.where(frames.c.id.in_(part))) for part in in_parts(ids))
    return {frame: unpack(signals) for rows in parts for frame, signals in rows}


def mark_collected(connection: sa.Connection, ids: Sequence[int]) -> None:
    for part in in_parts(ids):
        connection.execute(frames.update().where(frames.c.id.in_(part)).values(collected=True))


def whereabouts(connection: sa.Connection, ids: Sequence[int]) -> dict[int, tuple[float, str | None]]:
    """In event time: each frame's time and, if it came from a file, the file's path."""
    file = sa.case(((frames.c.input == "file") & (frames.c.origin_offset == 0), frames.c.origin))
    query = sa.select(frames.c.id, frames.c.event_time, file).where(frames.c.id.in_(ids))
    return {
        frame: (time, path)
        for frame, time, path in connection.execute(query.order_by(*frames.c["event_time", "id"]))
    }


def _turn(frame_id: int, outcome: Outcome, now: float) -> dict[str, Any]:
    arrived_at, wait = outcome.frame.arrived_at, _LONGEST_WAIT[outcome.unkeyed]
    if outcome.unkeyed:
        arrived_at = max(arrived_at, min(outcome.frame.event_time, arrived_at) + LATENESS)
    return {
        "frame_id": frame_id,
        "source_id": outcome.source_id,
        "arrived_at": arrived_at,
        "due_at": now + wait,
        "again": False,
    }


def _identity(outcome: Outcome) -> tuple[Any, ...]:
    position = outcome.frame.position
    return position.origin, position.partition, position.offset, outcome.frame.item, position.stamp


def _trimmed(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the columns that are empty throughout: each value that is bound costs time."""
    for name in [name for name in rows[0] if all(row[name] is None for row in rows)]:
        for row in rows:
            del row[name]
    return rows


def _view_columns(prefix: str, view: ViewScore | None) -> dict[str, Any]:
    values = {"nll": view.nll, "complexity": view.complexity, "s": view.s, **view.lengths} if view else {}
    return {prefix + name: values.get(name) for name in ("nll", "complexity", "s", *COMPRESSORS)}


def _score_columns(score: Score | None, channels: Mapping[str, float]) -> dict[str, Any]:
    return {
        "baseline": score and score.baseline,
        "surprise": score and score.surprise,
        "signals": pack(channels, score),
        "width": score and score.width,
        "height": score and score.height,
        "digest": score and score.digest,
        "code": score and score.code,
        **_view_columns("", score.scene if score else None),
        **_view_columns("detail_", score.detail if score else None),
    }
