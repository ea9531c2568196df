"""Asking an agent's database."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from numbers import Real
from typing import Literal

from oddframe.config import DEFAULT_DB
from oddframe.config.moment import parse_moment
from oddframe.errors import FilterError, InputError
from oddframe.records import Alert
from oddframe.store import alerts as incidents
from oddframe.store import sources
from oddframe.store import top as oddest
from oddframe.store.database import Database

_Value = str | int | float | bool


def top(
    db: str = DEFAULT_DB,
    k: int = 10,
    *,
    by: Literal["surprise", "s"] = "surprise",
    source: str | None = None,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    where: Mapping[str, _Value | Sequence[_Value]] | None = None,
    every_frame: bool = False,
) -> list[oddest.OddFrame]:
    """The oddest frames, one for each episode or set of copies. A time is a datetime, or text like "1h".

    `where` gives stored fields a value, or a list of which any will do: `{"app.version": "4.2"}`.
    """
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
            where=_typed(where),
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


def _typed(where: object) -> dict[str, list[str]]:
    if not isinstance(where, Mapping | None):
        raise FilterError('`where` must be a dict, like {"app.version": "4.2"}')
    typed = {}
    for name, given in (where or {}).items():
        values = given if isinstance(given, list | tuple | set) else [given]
        if not all(isinstance(value, str | Real) for value in values):
            raise FilterError(
                f"the value of {name!r} must be text, a number or a boolean, or a list of those"
            )
        typed[str(name)] = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
    return typed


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
