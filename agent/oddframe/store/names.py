"""Texts that many frames share, stored once: topics, baselines' hashes and reasons."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from oddframe.store.tables import names

_KNOWN = sa.select(names.c.name, names.c.id).where(names.c.name.in_(sa.bindparam("names", expanding=True)))


def numbered(connection: sa.Connection, texts: Iterable[str | None]) -> dict[str | None, int]:
    """The id of each. Those that are new get one."""
    wanted = sorted({text for text in texts if text is not None})
    ids = dict(connection.execute(_KNOWN, {"names": wanted}).all()) if wanted else {}
    if new := [text for text in wanted if text not in ids]:
        connection.execute(names.insert(), [{"name": text} for text in new])
        ids.update(connection.execute(_KNOWN, {"names": new}).all())
    return ids


def text_of(column: sa.ColumnElement[int]) -> sa.ScalarSelect[Any]:
    return sa.select(names.c.name).where(names.c.id == column).scalar_subquery()
