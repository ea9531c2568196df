"""Types of columns that hold a value in fewer bytes than Python's form of it would take."""

import functools
import math
import struct
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import DateTime, Dialect, SmallInteger, TypeDecorator
from sqlalchemy.types import TypeEngine, UserDefinedType

_MICROSECONDS = 1_000_000
# A view has 32×32×3 dimensions, so one bit for each takes so many bytes.
_BYTES_PER_BIT = 32 * 32 * 3 // 8


class _SqliteTime(UserDefinedType[int]):
    """SQLite keeps an integer as it is under this name, and SQLAlchemy's own type would write text."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "DATETIME"


class Time(TypeDecorator[float]):
    """Epoch seconds in Python. A UTC timestamp on PostgreSQL, and microseconds on SQLite, which has no such type."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return _SqliteTime() if dialect.name == "sqlite" else self.impl_instance

    def process_bind_param(self, value: float | None, dialect: Dialect) -> datetime | int | None:
        if value is None:
            return None
        return (
            round(value * _MICROSECONDS) if dialect.name == "sqlite" else datetime.fromtimestamp(value, UTC)
        )

    def process_result_value(self, value: Any, dialect: Dialect) -> float | None:
        if value is None:
            return None
        seconds: float = value / _MICROSECONDS if dialect.name == "sqlite" else value.timestamp()
        return seconds


class Length(TypeDecorator[float]):
    """A view's compressed length: bits per dimension in Python, and the bytes that they came from in SQL."""

    impl = SmallInteger
    cache_ok = True

    def process_bind_param(self, value: float | None, dialect: Dialect) -> int | None:
        return None if value is None or math.isnan(value) else round(value * _BYTES_PER_BIT)

    def process_result_value(self, value: int | None, dialect: Dialect) -> float | None:
        return None if value is None else _bits(value)


@functools.cache
def _bits(length: int) -> float:
    """In single precision, as the scorer has them, so that a score comes back exactly."""
    bits: float = struct.unpack("f", struct.pack("f", length / _BYTES_PER_BIT))[0]
    return bits


class OneOf(TypeDecorator[str]):
    """A word in Python, and its place among the choices in SQL. The views know the places too."""

    impl = SmallInteger
    cache_ok = True

    def __init__(self, choices: tuple[str, ...]) -> None:
        super().__init__()
        self.choices = choices

    def process_bind_param(self, value: str | None, dialect: Dialect) -> int | None:
        return None if value is None else self.choices.index(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> str | None:
        return None if value is None else self.choices[value]
