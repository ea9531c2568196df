"""What every table of the settings shares."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_TERM = re.compile(r"(\d+(?:\.\d+)?) *(ms|[smhdw]) *")


class Section(BaseModel):
    """A table of settings. An unknown key is an error, since it is usually a typing mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Kinded(Section):
    """One of a list of tables, each with a `kind` and a `name`. The name is the kind, unless given."""

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_kind(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {"name": table.get("kind", cls.model_fields["kind"].default)} | table


def matches(source: str, pattern: str) -> bool:
    """`pattern` is a glob or a source's name, which may itself hold brackets."""
    return source == pattern or fnmatchcase(source, pattern)


def parse_duration(text: str) -> float:
    """Seconds in "90s", "1h30m" or a bare number."""
    text = text.strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _TERM.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 15m, 1h30m, 7d or 2w")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _TERM.findall(text))


Duration = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
    Field(ge=0),
]
