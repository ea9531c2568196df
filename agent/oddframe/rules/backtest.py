"""The alerts that rules would have raised."""

import heapq
from collections.abc import Callable, Iterable, Sequence

from oddframe.config.rules import Rule, TopK
from oddframe.records import Alert, Observation, Suspect
from oddframe.rules.digest import digest, due
from oddframe.rules.engine import Engine
from oddframe.rules.incidents import suspect
from oddframe.rules.norms import Norms

_FAR_FUTURE = float("inf")


def backtest(
    rules: Sequence[Rule], norms: Callable[[str], Norms], source: str, observations: Iterable[Observation]
) -> list[Alert]:
    """The final state of each alert, oldest first. The end of the input is not a silence."""
    watch = Engine(rules, norms).resume(source, None)
    windows = [_Window(rule) for rule in rules if isinstance(rule, TopK) and rule.selects(source)]
    alerts: dict[str, Alert] = {}
    for observation in observations:
        for alert in watch.observe([observation]):
            alerts[alert.id] = alert
        for window in windows if observation.score else ():
            window.add(suspect(source, observation))
    digests = [alert for window in windows for alert in window.finish()]
    return sorted([*alerts.values(), *digests], key=lambda alert: alert.started_at)


class _Window:
    """Does for one `top_k` rule what a query does in the running agent."""

    def __init__(self, rule: TopK) -> None:
        self._rule = rule
        self._start = self._end = -_FAR_FUTURE
        self._oddest: list[tuple[float, int, Suspect]] = []
        self._digests: list[Alert] = []

    def add(self, frame: Suspect) -> None:
        if frame.event_time >= self._end:
            self.finish()
            self._start = frame.event_time
            self._end = due(self._rule, frame.event_time, _FAR_FUTURE) or _FAR_FUTURE
        push = heapq.heappush if len(self._oddest) < self._rule.k else heapq.heappushpop
        push(self._oddest, (getattr(frame, self._rule.by), -frame.frame_id, frame))

    def finish(self) -> list[Alert]:
        frames, self._oddest = [frame for *_, frame in self._oddest], []
        if self._end < _FAR_FUTURE and (alert := digest(self._rule, self._start, self._end, frames)):
            self._digests.append(alert)
        return self._digests
