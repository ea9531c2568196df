"""Counts and peaks by minute and by hour. They outlast the frames, and tell `top` where to look."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from oddframe.store import meta
from oddframe.store.database import greater, insert
from oddframe.store.observations import Waiting
from oddframe.store.tables import HOUR, hours, minutes

_SUMS = ("scored", "rejected", "skipped", "warming", "sum_surprise", "sum_s")
_PEAKS = ("max_surprise", "max_s")


def add(connection: sa.Connection, waiting: Sequence[Waiting]) -> None:
    for table, seconds in ((minutes, 60), (hours, HOUR)):
        statement = insert(connection, table)
        merged: dict[str, Any] = {name: table.c[name] + statement.excluded[name] for name in _SUMS}
        merged |= {name: greater(table.c[name], statement.excluded[name]) for name in _PEAKS}
        connection.execute(
            statement.on_conflict_do_update(index_elements=table.primary_key, set_=merged),
            _cells(waiting, seconds),
        )
    meta.roll_up(connection, ((frame.source_id, frame.observation) for frame in waiting))


def _cells(waiting: Sequence[Waiting], seconds: int) -> list[dict[str, Any]]:
    groups: dict[tuple[int, int], list[Waiting]] = {}
    for frame in waiting:
        groups.setdefault((frame.source_id, int(frame.observation.event_time // seconds)), []).append(frame)
    return [
        {"source_id": source, "period": period, **_cell(group)} for (source, period), group in groups.items()
    ]


def _cell(group: list[Waiting]) -> dict[str, Any]:
    statuses = [frame.observation.status for frame in group]
    scores = [frame.observation.score for frame in group if frame.observation.score]
    surprise, s = [score.surprise for score in scores], [score.scene.s for score in scores]
    return {
        "scored": len(scores),
        "rejected": statuses.count("rejected"),
        "skipped": statuses.count("skipped"),
        "warming": statuses.count("warming") - sum(frame.again for frame in group),
        "sum_surprise": sum(surprise),
        "sum_s": sum(s),
        "max_surprise": max(surprise, default=None),
        "max_s": max(s, default=None),
    }
