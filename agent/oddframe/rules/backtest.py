"""The alerts that rules would have raised, from the same code that raises them live."""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import repeat

from oddframe.config.rules import Rule, TopK
from oddframe.detectors.reference import Reference
from oddframe.records import Alert, Observation
from oddframe.rules.engine import Engine
from oddframe.rules.episodes import Episode, follow
from oddframe.rules.incidents import suspect
from oddframe.rules.windows import Windows


def backtest(
    rules: Sequence[Rule],
    reference: Callable[[str], Reference],
    source: str,
    observations: Iterable[Observation],
) -> list[Alert]:
    """The final state of each alert, oldest first. The end of the input is not a silence."""
    return backtest_together(rules, reference, {source: observations})


def backtest_together(
    rules: Sequence[Rule], reference: Callable[[str], Reference], streams: Mapping[str, Iterable[Observation]]
) -> list[Alert]:
    """The same for several sources, each in event time. A `top_k` window spans all that its rule selects."""
    reference = cache(reference)
    engine = Engine(rules, reference)
    watches = {source: engine.resume(source, None) for source in streams}
    reports = [Windows(rule) for rule in rules if isinstance(rule, TopK)]
    selected = {source: [each for each in reports if each.rule.selects(source)] for source in streams}
    episodes: dict[str, Episode | None] = {}
    alerts: dict[str, Alert] = {}
    labelled = (zip(repeat(source), observations) for source, observations in streams.items())
    for source, seen in heapq.merge(*labelled, key=lambda pair: pair[1].event_time):
        changes = watches[source].observe([seen])
        if seen.score and selected[source]:
            episodes[source] = follow(
                episodes.get(source), seen.event_time, seen.score, reference(seen.score.baseline)
            )
            for windows in selected[source]:
                changes += windows.close(seen.arrived_at)
                windows.add(suspect(source, seen), seen.arrived_at, episodes[source])
        alerts.update((alert.id, alert) for alert in changes)
    last = [alert for windows in reports for alert in windows.close(math.inf)]
    return sorted([*alerts.values(), *last], key=lambda alert: alert.started_at)
