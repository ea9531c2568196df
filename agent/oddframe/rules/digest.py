"""`top_k`: a window's oddest frames, on a schedule."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from apscheduler.triggers.interval import IntervalTrigger

from oddframe.config.cron import cron_trigger
from oddframe.config.rules import TopK
from oddframe.records import Alert, Suspect
from oddframe.rules.incidents import alert_id
from oddframe.text import iso

# More than a float's rounding at today's epoch seconds, or a window's end could come due twice.
_INSTANT = 1e-5


def due(rule: TopK, after: float, until: float) -> float | None:
    """The rule's first fire time in (after, until]."""
    fire = _trigger(rule).get_next_fire_time(None, datetime.fromtimestamp(after + _INSTANT, UTC))
    return fire.timestamp() if fire is not None and fire.timestamp() <= until else None


@lru_cache(maxsize=64)
def _trigger(rule: TopK) -> Any:
    if rule.cron is not None:
        return cron_trigger(rule.cron, rule.timezone)
    # Counted from the epoch, so that every replica and every backtest cuts the same windows.
    return IntervalTrigger(seconds=rule.every, start_date=datetime.fromtimestamp(0, UTC), timezone=UTC)


def digest(rule: TopK, start: float, end: float, suspects: Sequence[Suspect]) -> Alert | None:
    """The report on one window, or None where no frame is above the floor. It is born resolved."""
    ranked = sorted(
        (
            (value, suspect)
            for suspect in suspects
            if (value := getattr(suspect, rule.by)) is not None and (rule.floor is None or value > rule.floor)
        ),
        key=lambda pair: (-pair[0], pair[1].frame_id),
    )[: rule.k]
    if not ranked:
        return None
    frames = [suspect for _, suspect in ranked]
    highest, worst = ranked[0]
    count = "The oddest frame" if len(frames) == 1 else f"The {len(frames)} oddest frames"
    return Alert(
        id=alert_id(rule.name, end),
        rule=rule.name,
        kind=rule.kind,
        source=worst.source if all(frame.source == worst.source for frame in frames) else None,
        started_at=end,
        reason="oddest frames",
        evidence=f"{count} from {iso(start)} to {iso(end)}; the highest {rule.by} is {highest:.2f}.",
        fired_frame=worst.frame_id,
        frames=frames,
        resolved_at=end,
    )
