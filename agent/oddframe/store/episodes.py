"""Finds the run of frames that a moment belongs to."""

from typing import Any

import sqlalchemy as sa

from oddframe.store.tables import episodes


def holding(source_id: Any, time: Any) -> sa.ColumnElement[bool]:
    """A join's condition for the source's episode at that time. Written so, it is one step in the index."""
    own = episodes.alias()
    last_begun = (
        sa.select(own.c.started_at)
        .where(own.c.source_id == source_id, own.c.started_at <= time)
        .order_by(own.c.started_at.desc())
        .limit(1)
        .correlate_except(own)
        .scalar_subquery()
    )
    return sa.and_(
        episodes.c.source_id == source_id, episodes.c.started_at == last_begun, episodes.c.ended_at >= time
    )
