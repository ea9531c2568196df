"""Saves changes to alerts, and decides who is to hear of them."""

from collections.abc import Iterable

import sqlalchemy as sa

from oddframe.config.settings import Settings
from oddframe.notify.notification import described
from oddframe.records import Alert
from oddframe.store import alerts, outbox
from oddframe.store.alerts import StoredAlert
from oddframe.store.sources import Source


class Router:
    """A receiver hears once that an alert fired and, if it heard that, once that it resolved."""

    def __init__(
        self, connection: sa.Connection, settings: Settings, sources: Iterable[Source], now: float
    ) -> None:
        self._connection, self._settings, self._now = connection, settings, now
        self._muted = {source.name for source in sources if (source.muted_until or 0) > now}
        self._console = str(settings.notify.console_url or "") or None

    def record(self, changes: Iterable[Alert]) -> None:
        """Of an alert's snapshots only the last one in each state matters, and the first for who is told."""
        histories: dict[str, list[Alert]] = {}
        for alert in changes:
            histories.setdefault(alert.id, []).append(alert)
        for history in histories.values():
            stored = alerts.get(self._connection, history[0].id) or StoredAlert(
                history[0], history[0].rule, []
            )
            last = history[-1]
            if firing := [alert for alert in history if alert.state == "firing"]:
                stored.alert = firing[-1]
                if stored.notified:
                    outbox.revise(self._connection, described(stored, self._console))
                self._tell(stored, "firing")
            if last.state == "resolved":
                stored.alert = last
                if last.kind == "top_k":
                    self._tell(stored, "report")
                else:
                    self._post(stored, "resolved", stored.notified)
            alerts.save(self._connection, stored)

    def release_held(self) -> None:
        """An alert that outlasts its source's mute is announced then."""
        for stored in alerts.held(self._connection):
            if stored.alert.source not in self._muted:
                self._tell(stored, "firing")
                alerts.save(self._connection, stored)

    def _tell(self, stored: StoredAlert, state: outbox.State) -> None:
        seen_by = {stored.alert.rule, *stored.alert.also}
        rules = [rule for rule in self._settings.rules if rule.name in seen_by]
        new = [
            receiver.name
            for receiver in self._settings.receivers
            if receiver.name not in stored.notified
            and (
                receiver.kind == "log"
                or any(r.receivers is None or receiver.name in r.receivers for r in rules)
            )
        ]
        stored.held = bool(new) and stored.alert.source in self._muted
        if not stored.held:
            self._post(stored, state, new)
            stored.notified = [*stored.notified, *new]

    def _post(self, stored: StoredAlert, state: outbox.State, receivers: Iterable[str]) -> None:
        for receiver in receivers:
            wait = 0 if state == "report" else self._settings.notify.group_wait
            outbox.post(self._connection, receiver, state, described(stored, self._console), self._now, wait)
