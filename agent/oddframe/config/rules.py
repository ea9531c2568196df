"""The `[[rules]]` tables."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, TypeAdapter, field_validator, model_validator

from oddframe.config.base import Duration, Kinded, matches

MAX_WINDOW = 10_000
_SUNDAY_ON = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_INSTANT = 1e-5
"""Seconds. More than a float's rounding at today's epoch, or a window's end could come due twice."""
Ignorable = Literal["brightness", "colour", "position", "cover", "size"]
_Frames = Annotated[int, Field(ge=1, le=MAX_WINDOW)]


class _Rule(Kinded):
    name: str = Field("", min_length=1, max_length=100)
    enabled: bool = True
    sources: tuple[str, ...] = Field(("*",), min_length=1)
    """Names or globs. One that starts with "!" leaves sources out."""
    receivers: tuple[str, ...] | None = None
    """All receivers, unless given."""

    def selects(self, source: str) -> bool:
        wanted = [pattern for pattern in self.sources if not pattern.startswith("!")] or ["*"]
        unwanted = [pattern[1:] for pattern in self.sources if pattern.startswith("!")]
        named = partial(matches, source)
        return any(map(named, wanted)) and not any(map(named, unwanted))


class Counted(_Rule):
    """A rule that asks something of each frame, and fires once enough frames have met it."""

    frames: _Frames | None = 1
    of_last: _Frames | None = None
    """`frames` of the last so many must meet the condition; without it, `frames` in a row."""
    duration: Duration = 0
    """How long that must stay true."""
    resolve_after: _Frames | None = None
    """Quiet frames that end the alert. Unless given, it follows the gaps between the odd frames."""

    @model_validator(mode="after")
    def _window_holds_the_frames(self) -> Self:
        if self.of_last is not None and self.of_last < (self.frames or 1):
            raise ValueError(f"frames = {self.frames} can never be met with of_last = {self.of_last}")
        return self


class BayesFactor(Counted):
    """Fires when d·S + log2(prior_odds) > evidence_bits, on the scene or, with `beyond_normal`, on either view."""

    kind: Literal["bayes_factor"] = "bayes_factor"
    evidence_bits: float = Field(0, ge=0)
    prior_odds: float = Field(1, gt=0)
    """Of an odd frame against a normal one."""
    beyond_normal: bool = True
    """Also ask that S is clear of what the baseline's own held-out frames reached."""


class Threshold(Counted):
    kind: Literal["threshold"] = "threshold"
    score: Literal[
        "surprise",
        "s",
        "nll",
        "complexity",
        "detail_s",
        "detail_nll",
        "detail_complexity",
        "brightness",
        "contrast",
        "sharpness",
        "noise",
        "shift",
        "covered",
    ] = "surprise"
    above: float | None = None
    below: float | None = None
    quantile: float | None = Field(None, gt=0, le=1)
    """Fire above this quantile of the baseline's frames."""

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if sum(limit is not None for limit in (self.above, self.below, self.quantile)) != 1:
            raise ValueError("give exactly one of above, below and quantile")
        return self


class Drift(_Rule):
    kind: Literal["drift"] = "drift"
    sensitivity: float = Field(1, ge=0.1, le=4)
    """At 2, a change of half the size is enough; at 0.5 it takes twice the size."""
    ignore: tuple[Ignorable, ...] = ()
    """What is allowed to change, such as the light out of doors, or the position of a camera that pans."""
    frames: int | None = Field(None, ge=5, le=MAX_WINDOW)
    """Unless given: 30, or on a camera about 3 seconds and at least 4 frames."""
    duration: Duration = 0
    """How much longer a change must last, once it has lasted `frames` frames."""


class Frozen(Counted):
    kind: Literal["frozen"] = "frozen"
    frames: _Frames | None = None


class Flat(Counted):
    kind: Literal["flat"] = "flat"
    frames: _Frames | None = None


class Rejects(Counted):
    kind: Literal["rejects"] = "rejects"
    frames: _Frames | None = 10
    of_last: _Frames | None = 50


class Silent(_Rule):
    kind: Literal["silent"] = "silent"
    after: Duration | None = Field(None, gt=0)
    """Unless given, it follows the source's own cadence."""


class TopK(_Rule):
    kind: Literal["top_k"] = "top_k"
    k: int = Field(10, ge=1, le=100)
    by: Literal["surprise", "s"] = "surprise"
    floor: float | None = None
    """Frames at or under it are left out, so that a calm window sends nothing."""
    per_source: bool = False
    """A digest for each source, instead of one for all."""
    every: Duration | None = Field(None, ge=1, le=366 * 86_400)
    cron: str | None = None
    timezone: str = "UTC"

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone; write it like "Europe/Paris"') from None
        return name

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError('give either every = "1h" or cron = "0 8 * * mon-fri"')
        if self.cron is not None and len(self.cron.split()) != 5:
            raise ValueError(
                f"the cron line {self.cron!r} needs five fields: minute, hour, day, month, weekday"
            )
        try:
            self.next_due(time.time())
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"{self.cron!r} is not a cron line, or never comes due. {error}") from None
        return self

    def next_due(self, after: float) -> float:
        after += _INSTANT
        if self.every:
            # Counted from the epoch, so that every replica and every backtest cuts the same windows.
            return round((after // self.every + 1) * self.every, 6)
        *fields, weekdays = (self.cron or "").lower().split()
        line = " ".join([*fields, re.sub(r"(\w+)-(\w+)(?=,|$)", _unwrapped, weekdays)])
        moments = CronSim(line, datetime.fromtimestamp(after, ZoneInfo(self.timezone)))
        return next(moment.timestamp() for moment in moments if moment.timestamp() > after)


def _unwrapped(days: re.Match[str]) -> str:
    """cronsim refuses a range of weekdays that passes Sunday, such as "sat-mon"."""
    first, last = (str(_SUNDAY_ON.index(day)) if day in _SUNDAY_ON else day for day in days.groups())
    return f"{first}-7,0-{last}" if last < first else days[0]


Rule = Annotated[
    BayesFactor | TopK | Threshold | Drift | Frozen | Flat | Silent | Rejects, Field(discriminator="kind")
]
RULE: TypeAdapter[Rule] = TypeAdapter(Rule)

DEFAULTS: tuple[Rule, ...] = (BayesFactor(), Drift(), Frozen(), Flat(), Silent(), Rejects())


def ignored(rules: Iterable[Rule], source: str) -> tuple[Ignorable, ...]:
    """What all of the source's `drift` rules allow to change."""
    allowed = [set(rule.ignore) for rule in rules if isinstance(rule, Drift) and rule.selects(source)]
    return tuple(sorted(set.intersection(*allowed))) if allowed else ()


def with_defaults(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The rules in force: a default stays on unless a rule of its name replaces or disables it."""
    rules = tuple(rules)
    for name, count in Counter(rule.name for rule in rules).items():
        if count > 1:
            raise ValueError(f"{count} rules are named {name!r}; give each a name of its own")
    by_name = {rule.name: rule for rule in (*DEFAULTS, *rules)}
    return tuple(rule for rule in by_name.values() if rule.enabled)
