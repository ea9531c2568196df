"""Asking an agent's database."""

import time
from datetime import datetime
from typing import Literal

from oddframe.config import DEFAULT_DB
from oddframe.config.moment import parse_moment
from oddframe.errors import InputError
from oddframe.records import Alert
from oddframe.store import alerts as incidents
from oddframe.store import sources
from oddframe.store import top as oddest
from oddframe.store.database import Database


def top(
    db: str = DEFAULT_DB,
    k: int = 10,
    *,
    by: Literal["surprise", "s"] = "surprise",
    source: str | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    every_frame: bool = False,
) -> list[oddest.OddFrame]:
    """The oddest frames, one an episode. A time is a datetime, or text like "1h"."""
    if by not in ("surprise", "s") or not 1 <= k <= oddest.MAX_K:
        raise InputError(f'`by` must be "surprise" or "s", and k from 1 to {oddest.MAX_K:,}')
    with Database(db) as database, database.read() as connection:
        names = None if source is None else [sources.named(connection, source).name]
        return oddest.top(
            connection,
            k,
            by=by,
            names=names,
            since=_epoch(since),
            until=_epoch(until),
            every_frame=every_frame,
        )


def alerts(
    db: str = DEFAULT_DB,
    *,
    state: Literal["firing", "resolved"] | None = None,
    source: str | None = None,
    since: str | datetime | None = None,
) -> list[Alert]:
    """Newest first."""
    if state not in (None, "firing", "resolved"):
        raise InputError('`state` must be "firing" or "resolved"')
    with Database(db) as database, database.read() as connection:
        if source is not None:
            sources.named(connection, source)
        return [
            each.alert
            for each in incidents.listing(connection, state=state, source=source, since=_epoch(since))
        ]


def _epoch(moment: str | datetime | None) -> float | None:
    if moment is None:
        return None
    if isinstance(moment, datetime):
        return moment.timestamp()
    if not isinstance(moment, str):
        raise InputError(f'{moment!r} is neither a datetime nor text like "1h" or "2027-01-31T09:00Z"')
    try:
        return parse_moment(moment, time.time())
    except ValueError as error:
        raise InputError(str(error)) from None
