"""Stretches of one source's frames."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from oddframe.records import Observation
from oddframe.store.observations import COLUMNS, observation
from oddframe.store.tables import alerts, frames, pictures, sources

RUN = 128
"""Ids. A sample is of runs of frames, in which repeats and sessions still show."""
END_OF_TIME = 2**35
_ANY = sa.select(*COLUMNS)
_SCORED = _ANY.where(frames.c.status == "scored")
_ORDER = frames.c["event_time", "id"]


class Place(NamedTuple):
    """In a source's order. Ids settle ties, as among files that were copied in at once."""

    time: float
    frame_id: int = 0


class Span(NamedTuple):
    source_id: int
    start: Place
    end: Place
    """The first place that is left out."""

    @classmethod
    def between(cls, source_id: int, since: float | None, until: float | None) -> Self:
        """With the frames at both times."""
        return cls(source_id, Place(since or 0), Place(END_OF_TIME if until is None else until, 2**62))

    def holds(self, source: Any, time: Any, frame_id: Any) -> Any:
        return sa.and_(
            source == self.source_id,
            time.between(self.start.time, self.end.time),
            (time > self.start.time) | (frame_id >= self.start.frame_id),
            (time < self.end.time) | (frame_id < self.end.frame_id),
        )


def _rows(connection: sa.Connection, query: Any) -> list[Observation]:
    return [observation(row) for row in connection.execute(query)]


def first(connection: sa.Connection, span: Span, count: int, *, scored: bool = True) -> list[Observation]:
    inside = span.holds(frames.c.source_id, *_ORDER)
    return _rows(connection, (_SCORED if scored else _ANY).where(inside).order_by(*_ORDER).limit(count))


def last(connection: sa.Connection, span: Span, count: int, *, scored: bool = True) -> list[Observation]:
    inside, backwards = span.holds(frames.c.source_id, *_ORDER), (column.desc() for column in _ORDER)
    return _rows(connection, (_SCORED if scored else _ANY).where(inside).order_by(*backwards).limit(count))[
        ::-1
    ]


def up_to(connection: sa.Connection, source_id: int, frame: Observation, count: int) -> list[Observation]:
    """The last frames, scored or not, with this one."""
    span = Span(source_id, Place(0), Place(frame.event_time, frame.frame_id + 1))
    return last(connection, span, count, scored=False)


def spread(connection: sa.Connection, span: Span, about: int) -> tuple[list[Observation], bool]:
    """All of the scored frames, or about so many from all over the span. Says whether they are such a sample."""
    inside = span.holds(frames.c.source_id, *_ORDER)
    stride = ceil(connection.execute(sa.select(sa.func.count()).where(inside)).scalar_one() / about) or 1
    query = _SCORED.where(inside, frames.c.id // RUN % stride == 0)
    return _rows(connection, query.order_by(*_ORDER)), stride > 1


def pictured(connection: sa.Connection, span: Span) -> Sequence[int]:
    """The frames that have pictures, in order."""
    order = pictures.c["event_time", "frame_id"]
    # Naming both values of `normal` lets the index bound the time.
    inside = span.holds(pictures.c.source_id, *order), pictures.c.normal.in_((True, False))
    return connection.scalars(sa.select(pictures.c.frame_id).where(*inside).order_by(*order)).all()


def numbered(connection: sa.Connection, ids: Sequence[int]) -> list[Observation]:
    return _rows(connection, _SCORED.where(frames.c.id.in_(ids)).order_by(*_ORDER))


def drifting(connection: sa.Connection) -> dict[str, int]:
    """The source of each `drift` alert that is firing."""
    query = sa.select(alerts.c.id, sources.c.id).join_from(alerts, sources, alerts.c.source == sources.c.name)
    return dict(
        connection.execute(query.where(alerts.c.resolved_at.is_(None), alerts.c.kind == "drift")).all()
    )
