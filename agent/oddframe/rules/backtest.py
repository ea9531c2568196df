"""The alerts that rules would have raised, from the same engine that raises them live."""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat

from oddframe.config.rules import Rule
from oddframe.detectors.reference import Reference
from oddframe.records import Alert, Observation
from oddframe.rules.engine import Engine


def backtest(
    rules: Sequence[Rule], reference: Callable[[str], Reference], source: str, frames: Iterable[Observation]
) -> list[Alert]:
    return backtest_together(rules, reference, {source: frames})


def backtest_together(
    rules: Sequence[Rule], reference: Callable[[str], Reference], streams: Mapping[str, Iterable[Observation]]
) -> list[Alert]:
    """The final state of each alert, oldest first, from each source's frames. Their end is not a silence."""
    engine, alerts = Engine(rules, reference), dict[str, Alert]()
    states = {source: engine.resume(source, None) for source in streams}
    labelled = (zip(repeat(source), frames) for source, frames in streams.items())
    for source, frame in heapq.merge(*labelled, key=lambda pair: pair[1].event_time):
        changes = engine.close(frame.arrived_at) + states[source].observe([frame])
        alerts.update((alert.id, alert) for alert in changes)
    return sorted([*alerts.values(), *engine.close(math.inf)], key=lambda alert: alert.started_at)
