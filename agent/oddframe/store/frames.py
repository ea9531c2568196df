"""Writes one row for each frame."""

from collections.abc import Mapping, Sequence
from hashlib import md5
from typing import Any, TypeVar

import sqlalchemy as sa

from oddframe.detectors.channels import pack, unpack
from oddframe.records import Input, Outcome, Position, Score, ViewScore
from oddframe.store import meta, names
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
_IDENTITY = ("origin_partition", "origin_offset", "item", "salted_stamp")
ORIGIN = sa.func.coalesce(frames.c.path, names.text_of(frames.c.origin_id)).label("origin")
POSITION: tuple[sa.ColumnElement[Any], ...] = (
    frames.c.input,
    ORIGIN,
    *frames.c["origin_partition", "origin_offset", "salted_stamp"],
)
"""What `position` takes."""


def position(input: Input, origin: str, partition: int, offset: int, salted_stamp: int) -> Position:
    return Position(input, origin, partition, offset, salted(salted_stamp, origin))


def salted(stamp: int, origin: str) -> int:
    """Mixed with a hash of the origin, so that the unique key need not hold a path. Doing it again undoes it.

    The hash is MD5 since PostgreSQL has that too, for migrations.
    """
    return stamp ^ int.from_bytes(md5(origin.encode(), usedforsecurity=False).digest()[:8], signed=True)


def add(connection: sa.Connection, outcomes: Sequence[_Outcome], now: float) -> dict[int, _Outcome]:
    """Store the frames that have no row yet and queue them for the rules. Returns those, by id, in order."""
    by_identity = {_identity(outcome): outcome for outcome in outcomes}
    if not by_identity:
        return {}
    shared = {each.frame.position.origin for each in outcomes if each.frame.position.input != "file"}
    judged = {text for each in outcomes if each.score for text in (each.score.baseline, each.reason)}
    ids = names.numbered(connection, shared | judged)
    rows = [
        dict(
            zip(_IDENTITY, identity, strict=True),
            **_origin_columns(outcome.frame.position, ids),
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
            **_score_columns(outcome.score, outcome.channels, outcome.reason, outcome.episodic, ids),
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


def settle(
    connection: sa.Connection,
    results: Mapping[int, Score | str],
    now: float,
    *,
    reasons: Mapping[int, str] | None = None,
    episodic: bool = False,
) -> None:
    """Give warming frames their scores, or their errors. Needs the rules' lock."""
    warming, reasons = channels(connection, list(results), frames.c.status == "warming"), reasons or {}
    scores = {frame: each for frame, each in results.items() if isinstance(each, Score)}
    ids = names.numbered(connection, [*reasons.values(), *(score.baseline for score in scores.values())])
    rows = [
        {"frame": frame}
        | (
            {"status": "scored", "error": None}
            if frame in scores
            else {"status": "rejected", "error": results[frame]}
        )
        | _score_columns(scores.get(frame), own, reasons.get(frame), episodic, ids)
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
    file = sa.case((frames.c.origin_offset == 0, frames.c.path))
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
    place = outcome.frame.position
    return place.partition, place.offset, outcome.frame.item, salted(place.stamp, place.origin)


def _origin_columns(place: Position, ids: Mapping[str | None, int]) -> dict[str, Any]:
    if place.input == "file":
        return {"input": place.input, "origin_id": None, "path": place.origin}
    return {"input": place.input, "origin_id": ids[place.origin], "path": None}


def _trimmed(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the columns that are empty throughout: each value that is bound costs time."""
    for name in [name for name in rows[0] if all(row[name] is None for row in rows)]:
        for row in rows:
            del row[name]
    return rows


def _view_columns(prefix: str, view: ViewScore | None) -> dict[str, Any]:
    values = {"nll": view.nll, **view.lengths} if view else {}
    return {prefix + name: values.get(name) for name in ("nll", *COMPRESSORS)}


def _score_columns(
    score: Score | None,
    channels: Mapping[str, float],
    reason: str | None,
    episodic: bool,
    ids: Mapping[str | None, int],
) -> dict[str, Any]:
    return {
        "baseline_id": score and ids[score.baseline],
        "reason_id": ids.get(reason),
        "episodic": score and episodic,
        "s": score and score.scene.s,
        "surprise": score and score.surprise,
        "signals": pack(channels, score),
        "width": score and score.width,
        "height": score and score.height,
        "digest": score and score.digest,
        "code": score and score.code,
        **_view_columns("", score.scene if score else None),
        **_view_columns("detail_", score.detail if score else None),
    }
