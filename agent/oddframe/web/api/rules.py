"""The rules in force, and how often each fires."""

import time
from typing import Any, Literal

from fastapi import APIRouter

from oddframe.config.rules import RULE
from oddframe.store import alerts, metadata
from oddframe.web.api.context import Shared
from oddframe.web.api.fields import Page, Shape, Time

_WEEK = 7 * 86_400

router = APIRouter(tags=["rules"])


class RuleRow(Shape):
    name: str
    kind: str
    settings: dict[str, Any]
    """The rest of its table."""
    changed: list[str]
    """The settings that differ from their defaults."""
    fired_last_week: int
    """The alerts that it raised or joined."""


class Result(Shape):
    would_have_fired: dict[str, int]
    """By rule."""
    frames: int
    sources: int
    seconds: float
    """How long a stretch the frames of the median source cover."""
    finished_at: Time


class Backtest(Shape):
    state: Literal["running", "done", "failed"]
    result: Result | None
    """While a new one is running, the last one for the same rules."""


@router.get("/rules")
def list_rules(shared: Shared) -> Page[RuleRow]:
    """As the agent last loaded them."""
    with shared.db.read() as connection:
        tables = metadata.get(connection, "rules") or []
        fired = alerts.fired_by_rule(connection, time.time() - _WEEK)
    return Page(
        items=[
            RuleRow(
                name=table["name"],
                kind=table["kind"],
                settings={
                    key: value for key, value in table.items() if key not in ("name", "kind", "enabled")
                },
                changed=list(RULE.validate_python(table).model_dump(exclude_defaults=True, exclude={"name"})),
                fired_last_week=fired[table["name"]],
            )
            for table in tables
        ]
    )


@router.get("/rules/backtest")
def get_backtest(shared: Shared) -> Backtest:
    """How often each rule would have fired on the latest frames. It answers at once: ask again while it runs."""
    return Backtest.model_validate(shared.backtests.current())
