"""Paths to the fields of a message: `frames[*].jpeg`, `meta."camera.id"`, `$key`, `$header.camera`."""

import json
import re
from types import EllipsisType
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

Steps: TypeAlias = tuple[str | int | EllipsisType, ...]
"""Keys and indices. An ellipsis stands for every index."""

KEY, TOPIC, HEADER, POINTER = "$key", "$topic", "$header", "$pointer"

_PLAIN = r'[^.\[\]"\s]+'
_STEP = re.compile(rf'\.(?P<plain>{_PLAIN})|\.(?P<quoted>"(?:[^"\\]|\\.)*")|\[(?P<index>[0-9]{{1,9}}|\*)\]')


def parse_path(text: str) -> Steps:
    if text.startswith(f"{HEADER}."):
        return HEADER, text.removeprefix(f"{HEADER}.").strip('"')
    if text in (KEY, TOPIC, POINTER):
        return (text,)
    rest = text.removeprefix("$")
    rest = rest if rest.startswith((".", "[")) else f".{text}"
    if _STEP.sub("", rest) or (text.startswith("$") and not text.startswith(("$.", "$["))):
        raise ValueError(
            f'{text!r} is not a path like camera.id, frames[*].jpeg or meta."odd.name", '
            f"nor one of {KEY}, {TOPIC}, {HEADER}.NAME and {POINTER}"
        )
    return tuple(
        plain or (json.loads(quoted) if quoted else ... if index == "*" else int(index))
        for plain, quoted, index in _STEP.findall(rest)
    )


def spell_path(steps: Steps) -> str:
    def spell(step: str | int | EllipsisType) -> str:
        if isinstance(step, str):
            plain = re.fullmatch(_PLAIN, step) and step.isprintable()
            return f".{step if plain else json.dumps(step)}"
        return "[*]" if step is ... else f"[{step}]"

    return "".join(map(spell, steps)).removeprefix(".")


def _checked(text: str) -> str:
    parse_path(text)
    return text


FieldPath: TypeAlias = Annotated[str, AfterValidator(_checked)]
