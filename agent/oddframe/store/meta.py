"""Finds frames by the fields of their `meta`.

An index of every frame's fields would cost more than the fields do. So each hour of each source has a roll-up
for each value, which says where a value is to be found and how odd its frames get.
"""

import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from oddframe.errors import FilterError
from oddframe.records import Observation
from oddframe.store.database import greater, insert
from oddframe.store.tables import HOUR, frames, hours, meta_fields, meta_hours, sources
from oddframe.text import did_you_mean, printable

Where: TypeAlias = Mapping[str, Sequence[str]]
"""By field, values as people type them. A frame matches if each field has one of its values."""
_Scalar: TypeAlias = str | int | float | bool

MOST_VALUES = 50
_LONGEST_VALUE = 4096
_FIELDS_NAMED = 20
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse(texts: Iterable[str]) -> dict[str, list[str]]:
    """From texts such as "app.version=4.2". Spaces around the sign do not count."""
    where: dict[str, list[str]] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not (sign and name.strip()):
            raise FilterError(f"{text[:100]!r} is no filter; write it like app.version=4.2")
        where.setdefault(name.strip(), []).append(value.lstrip() if name[-1] == " " else value)
    return where


def names(connection: sa.Connection) -> list[str]:
    """The fields that frames have been stored with."""
    return sorted(connection.scalars(sa.select(meta_fields.c.name)))


def check(connection: sa.Connection, where: Where) -> None:
    """Refuse a filter that cannot be what was meant."""
    values = [value for each in where.values() for value in each]
    if len(values) > MOST_VALUES or any(len(each) > _LONGEST_VALUE for each in values):
        raise FilterError(f"a filter takes up to {MOST_VALUES} values, of {_LONGEST_VALUE:,} characters each")
    if any(map(_UNSTORABLE.search, values)):
        raise FilterError("a filter's value holds a NUL or is not UTF-8, so no field can have it")
    known = names(connection) if where else []
    for name in where:
        if not where[name]:
            raise FilterError(f"the filter gives no value for {name[:100]!r}")
        if name not in known:
            stored = printable(", ".join(known[:_FIELDS_NAMED])) or "none"
            advice = did_you_mean(name, known) or f"; `envelope.meta` lists those to store (so far: {stored})"
            raise FilterError(f"no field called {name[:100]!r} is stored{advice}")


def matching(connection: sa.Connection, where: Where) -> sa.ColumnElement[bool]:
    """A condition on `frames`. A field that holds a list matches by any of its members."""
    has = _sqlite_has if connection.dialect.name == "sqlite" else _postgresql_has
    return sa.and_(sa.true(), *(has(name, _meanings(texts)) for name, texts in where.items()))


def _meanings(texts: Sequence[str]) -> list[_Scalar]:
    """The stored values that typed ones may stand for: 4.10 is the number 4.1, but not the text "4.1"."""
    values: list[_Scalar] = list(texts)
    for text in texts:
        if text.lower() in ("true", "false"):
            values.append(text.lower() == "true")
        elif _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            values.append(int(text) if text.lstrip("+-").isdigit() else float(text))
    return values


def _postgresql_has(name: str, values: list[_Scalar]) -> sa.ColumnElement[bool]:
    meta = sa.type_coerce(frames.c.meta, JSONB)
    return sa.or_(*(meta.contains({name: form}) for value in values for form in (value, [value])))


def _sqlite_has(name: str, values: list[_Scalar]) -> sa.ColumnElement[bool]:
    def members(of: Any) -> Any:
        return sa.func.json_each(of).table_valued("key", "value", "type", "atom")

    def equal(member: Any, value: _Scalar) -> Any:
        if isinstance(value, bool):
            return member.c.type == json.dumps(value)
        # Read by SQLite's own parser, as the stored one is. The type tells 1 from true.
        same = member.c.atom == sa.func.json_extract(json.dumps(value), "$")
        return same & (member.c.type != "true") & (member.c.type != "false")

    # By walking the fields, since a JSON path cannot name one that holds a quote.
    field = members(frames.c.meta)
    item = members(field.c.value)
    listed = sa.exists().select_from(item).where(sa.or_(*(equal(item, value) for value in values)))
    own = sa.or_(*(equal(field, value) for value in values))
    found = sa.case((field.c.type == "array", listed.correlate(field)), else_=own)
    return sa.exists().select_from(field).where(field.c.key == name, found).correlate(frames)


def term(name: str, value: object) -> int:
    """Values that share a term by chance only make the search look in more places."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return zlib.crc32(f"{name}={value}".encode()) - 2**31


def _values(meta: Mapping[str, object] | None) -> Iterator[tuple[str, object]]:
    for name, value in (meta or {}).items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str | int | float):
                yield name, each


def register(connection: sa.Connection, metas: Iterable[Mapping[str, object] | None]) -> None:
    # In one order, so that two replicas cannot deadlock.
    if found := sorted({name for meta in metas if meta for name, _ in _values(meta)}):
        rows = [{"name": name} for name in found]
        connection.execute(insert(connection, meta_fields).on_conflict_do_nothing(), rows)


def roll_up(connection: sa.Connection, observed: Iterable[tuple[int, Observation]]) -> None:
    """Each frame comes with its source's id."""
    groups: dict[tuple[int, int, int], list[tuple[float, float]]] = {}
    for source_id, seen in observed:
        if seen.meta and seen.score:
            hour, scores = int(seen.event_time // HOUR), (seen.score.surprise, seen.score.scene.s)
            for each in {term(*pair) for pair in _values(seen.meta)}:
                groups.setdefault((hour, each, source_id), []).append(scores)
    rows = [
        dict(zip(meta_hours.c.keys(), (*key, len(group), *map(max, zip(*group, strict=True))), strict=True))
        for key, group in groups.items()
    ]
    if rows:
        statement = insert(connection, meta_hours)
        merged: dict[str, Any] = {"scored": meta_hours.c.scored + statement.excluded.scored}
        merged |= {n: greater(meta_hours.c[n], statement.excluded[n]) for n in ("max_surprise", "max_s")}
        connection.execute(
            statement.on_conflict_do_update(index_elements=meta_hours.primary_key, set_=merged), rows
        )


def cells(connection: sa.Connection, where: Where, first: int, last: int) -> sa.Subquery:
    """Like `hours`, from one to another, but of the frames that match. Its counts and peaks are upper bounds."""
    known = sa.select(hours.c.period).where(hours.c.period.between(first, last)).distinct()
    # Each hour by name, which makes it one step in the index. There may be more than a statement has parameters.
    periods = sa.bindparam(
        "periods", list(connection.scalars(known)), sa.Integer, expanding=True, literal_execute=True
    )

    def grouped(table: Any, count: Any, peak: Any) -> Any:
        place = table.c["period", "source_id"]
        peaks = (peak(table.c[name]).label(name) for name in ("max_surprise", "max_s"))
        return sa.select(*place, count(table.c.scored).label("scored"), *peaks).group_by(*place)

    each = [
        grouped(meta_hours, sa.func.sum, sa.func.max).where(
            meta_hours.c.period.in_(periods),
            meta_hours.c.term.in_({term(name, value) for value in _meanings(texts)}),
        )
        for name, texts in where.items()
    ]
    found = each[0]
    if len(each) > 1:
        every = grouped(sa.union_all(*each).subquery(), sa.func.min, sa.func.min)
        found = every.having(sa.func.count() == len(each))
    subquery: sa.Subquery = found.subquery()
    return subquery


def first_hour(connection: sa.Connection) -> int | None:
    """Of any stored frame. Roll-ups outlast their frames."""
    own = sa.select(sa.func.min(frames.c.hour)).where(frames.c.source_id == sources.c.id).scalar_subquery()
    hour: int | None = connection.scalar(sa.select(sa.func.min(own)).select_from(sources))
    return hour


def prune(connection: sa.Connection, limit: int) -> int:
    """Delete up to so many roll-ups whose frames are gone. Returns how many."""
    key, first = meta_hours.c["period", "term", "source_id"], first_hour(connection)
    expired = sa.select(*key).where(sa.true() if first is None else meta_hours.c.period < first).limit(limit)
    return connection.execute(meta_hours.delete().where(sa.tuple_(*key).in_(expired))).rowcount
