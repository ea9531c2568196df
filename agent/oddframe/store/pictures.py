"""Thumbnails and heat maps of the frames that someone may look at."""

from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from oddframe.records import Picture
from oddframe.store.database import insert
from oddframe.store.tables import pictures

# Over budget, each point of surprise buys a picture this much more life, up to a ceiling.
_SECONDS_A_POINT = 6 * 3600
_MOST_POINTS = 8


def add(connection: sa.Connection, drawn: Sequence[Picture], now: float) -> None:
    rows = []
    for picture in drawn:
        row = asdict(picture)
        points = min(row.pop("surprise") + _MOST_POINTS * picture.normal, _MOST_POINTS)
        size = len(picture.image) + len(picture.heat)
        rows.append(row | {"stored_at": now, "worth": now + _SECONDS_A_POINT * points, "size": size})
    if rows:
        connection.execute(insert(connection, pictures).on_conflict_do_nothing(), rows)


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
