"""The types of the parameters and fields that several routes have."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Path, Query, Request
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
)

from oddframe.config.moment import parse_moment

MAX_PAGE = 1000
MAX_ID = 2**53 - 1
_Item = TypeVar("_Item")


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class Problem(Shape):
    detail: str
    """What went wrong, and what to do."""


class Page(Shape, Generic[_Item]):
    items: list[_Item]
    next: str | None = None
    """The path and query of the next page, where there is one."""


Time = Annotated[
    float,
    PlainSerializer(lambda seconds: datetime.fromtimestamp(seconds, UTC), return_type=datetime),
]
"""Epoch seconds in Python, and ISO 8601 in an answer."""

# PostgreSQL refuses to compare with a NUL.
Name = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]
Moment = Annotated[
    float,
    BeforeValidator(lambda text: parse_moment(text, time.time())),
    WithJsonSchema({"type": "string", "examples": ["1h", "2027-01-31T09:00:00Z"]}),
]
Since = Annotated[Moment | None, Query(description="From this long ago, or this ISO time.")]
Until = Annotated[Moment | None, Query(description="Up to this long ago, or this ISO time.")]
SourceName = Annotated[Name | None, Query(description="Only this source's.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The size of a page.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to pass over.")]
FrameId = Annotated[int, Path(ge=1, le=MAX_ID)]
SourceId = Annotated[int, Path(ge=1, lt=2**31)]


def picked(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def next_page(
    request: Request, since: float | None = None, until: float | None = None, **changed: int
) -> str:
    """With relative times made absolute, so that the window stands still from page to page."""
    window = {"since": since, "until": until}
    given = {
        name: datetime.fromtimestamp(at, UTC).isoformat() for name, at in window.items() if at is not None
    }
    replaced = given | {name: str(value) for name, value in changed.items()}
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in replaced]
    return f"{request.scope['path']}?{urlencode([*kept, *replaced.items()])}"
