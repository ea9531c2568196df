"""Frames that people have marked, and the examples that odd frames leave in case they are marked fine."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from oddframe.store import metadata
from oddframe.store.database import in_parts, insert, upsert
from oddframe.store.tables import examples, marks, sources

Label = Literal["fine", "odd"]
MOST_EXAMPLES = 128
"""Of one source. Each takes up to 28 kB."""
_REVISION = "marks"


class Mark(NamedTuple):
    frame_id: int
    source_id: int
    event_time: float
    label: Label
    alert_id: str | None
    marked_at: float
    baseline: str | None
    channels: dict[str, float]
    """The frame's scores and signals."""
    width: int | None = None
    height: int | None = None
    digest: int | None = None
    code: bytes | None = None
    example: bytes | None = None


_BRIEF = marks.c[Mark._fields[: Mark._fields.index("width")]]


def put(connection: sa.Connection, given: Sequence[Mark]) -> None:
    upsert(connection, marks, [mark._asdict() for mark in given])
    _note_change(connection)


def remove(connection: sa.Connection, frame_ids: Sequence[int]) -> int:
    doomed = (marks.delete().where(marks.c.frame_id.in_(part)) for part in in_parts(frame_ids))
    removed = sum(connection.execute(each).rowcount for each in doomed)
    _note_change(connection)
    return removed


def revision(connection: sa.Connection) -> str | None:
    """Differs after each change to any mark."""
    found: str | None = metadata.get(connection, _REVISION)
    return found


def _note_change(connection: sa.Connection) -> None:
    metadata.put(connection, _REVISION, uuid.uuid4().hex)


def of_frames(connection: sa.Connection, frame_ids: Sequence[int]) -> dict[int, Mark]:
    queries = (marks.select().where(marks.c.frame_id.in_(part)) for part in in_parts(frame_ids))
    return {row.frame_id: Mark(*row) for query in queries for row in connection.execute(query)}


def of_alert(connection: sa.Connection, alert_id: str) -> Label | None:
    found: Label | None = connection.scalar(
        sa.select(marks.c.label).where(marks.c.alert_id == alert_id).limit(1)
    )
    return found


def listing(
    connection: sa.Connection,
    *,
    source_id: int | None = None,
    alert_id: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[tuple[Mark, str]]:
    """The newest first, each with its source's name, and without what only the agent needs."""
    query = sa.select(*_BRIEF, sources.c.name).join(sources, sources.c.id == marks.c.source_id)
    if source_id is not None:
        query = query.where(marks.c.source_id == source_id)
    if alert_id is not None:
        query = query.where(marks.c.alert_id == alert_id)
    query = query.order_by(marks.c.marked_at.desc(), marks.c.frame_id).limit(limit).offset(offset)
    return [(Mark(*row[:-1]), row.name) for row in connection.execute(query)]


def fine(connection: sa.Connection, source_id: int, limit: int) -> list[Mark]:
    """The newest first."""
    query = marks.select().where(marks.c.source_id == source_id, marks.c.label == "fine")
    rows = connection.execute(query.order_by(marks.c.marked_at.desc(), marks.c.frame_id).limit(limit))
    return [Mark(*row) for row in rows]


def add_examples(connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each source keeps its newest."""
    if rows:
        connection.execute(insert(connection, examples).on_conflict_do_nothing(), rows)
    for source_id in {row["source_id"] for row in rows}:
        own, key = examples.c.source_id == source_id, examples.c.frame_id
        first_extra = sa.select(key).where(own).order_by(key.desc()).offset(MOST_EXAMPLES).limit(1)
        connection.execute(examples.delete().where(own, key <= first_extra.scalar_subquery()))


def example_times(connection: sa.Connection, source_id: int) -> dict[int, float]:
    """By frame."""
    query = sa.select(*examples.c["frame_id", "event_time"]).where(examples.c.source_id == source_id)
    return dict(connection.execute(query).all())


def example(connection: sa.Connection, frame_id: int) -> bytes | None:
    found: bytes | None = connection.scalar(
        sa.select(examples.c.content).where(examples.c.frame_id == frame_id)
    )
    return found


def expire_examples(connection: sa.Connection, stored_before: float) -> None:
    connection.execute(examples.delete().where(examples.c.stored_at < stored_before))


def erase_pixels(connection: sa.Connection) -> None:
    connection.execute(examples.delete())
    connection.execute(marks.update().where(marks.c.example.is_not(None)).values(example=None))
