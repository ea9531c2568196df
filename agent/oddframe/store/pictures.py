"""Thumbnails and heat maps of the frames that someone may look at."""

from collections.abc import Mapping

import sqlalchemy as sa

from oddframe.records import Outcome
from oddframe.store.tables import pictures

# Over budget, each point of surprise buys a picture this much more life, up to a ceiling.
_SECONDS_A_POINT = 6 * 3600
_MOST_POINTS = 8


def add(connection: sa.Connection, added: Mapping[int, Outcome], now: float) -> None:
    rows = [
        {
            "frame_id": frame_id,
            "source_id": outcome.source_id,
            "event_time": outcome.frame.event_time,
            "stored_at": now,
            "normal": picture.normal,
            "worth": now
            + _SECONDS_A_POINT * (_MOST_POINTS if picture.normal else min(score.surprise, _MOST_POINTS)),
            "size": len(picture.image) + len(picture.heat),
            "heat": picture.heat,
            "image": picture.image,
        }
        for frame_id, outcome in added.items()
        if (picture := outcome.picture) and (score := outcome.score)
    ]
    if rows:
        connection.execute(pictures.insert(), rows)


def image(connection: sa.Connection, frame_id: int) -> bytes | None:
    found: bytes | None = connection.scalar(
        sa.select(pictures.c.image).where(pictures.c.frame_id == frame_id)
    )
    return found


def prune(connection: sa.Connection, budget: int, stored_before: float, limit: int) -> int:
    """Delete up to `limit` pictures that have expired or do not fit the budget. Returns how many."""
    kept_bytes = sa.func.sum(pictures.c.size).over(order_by=pictures.c.worth.desc(), rows=(None, 0))
    ranked = sa.select(pictures.c.frame_id, pictures.c.stored_at, kept_bytes.label("kept")).subquery()
    doomed = sa.select(ranked.c.frame_id).where(
        (ranked.c.kept > budget) | (ranked.c.stored_at < stored_before)
    )
    return connection.execute(pictures.delete().where(pictures.c.frame_id.in_(doomed.limit(limit)))).rowcount
