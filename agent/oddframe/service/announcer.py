"""Saves changes to alerts, and decides who is to hear of them."""

from collections.abc import Iterable

import sqlalchemy as sa

from oddframe.config.settings import Settings
from oddframe.notify.notification import described
from oddframe.records import Alert
from oddframe.store import alerts, outbox
from oddframe.store.alerts import Incident
from oddframe.store.sources import Source


class Announcer:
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
            incident = alerts.get(self._connection, history[0].id) or Incident(
                history[0], history[0].rule, []
            )
            last = history[-1]
            if firing := [alert for alert in history if alert.state == "firing"]:
                incident.alert = firing[-1]
                if incident.told:
                    outbox.revise(self._connection, described(incident, self._console))
                self._tell(incident, "firing")
            if last.state == "resolved":
                incident.alert = last
                if last.kind == "top_k":
                    self._tell(incident, "report")
                else:
                    self._post(incident, "resolved", incident.told)
            alerts.save(self._connection, incident)

    def release_held(self) -> None:
        """An alert that outlasts its source's mute is announced then."""
        for incident in alerts.held(self._connection):
            if incident.alert.source not in self._muted:
                self._tell(incident, "firing")
                alerts.save(self._connection, incident)

    def _tell(self, incident: Incident, state: outbox.State) -> None:
        incident.held = incident.alert.source in self._muted
        if incident.held:
            return
        seen_by = {incident.alert.rule, *incident.alert.also}
        rules = [rule for rule in self._settings.rules if rule.name in seen_by]
        new = [
            receiver.name
            for receiver in self._settings.receivers
            if receiver.name not in incident.told
            and (
                receiver.kind == "log"
                or any(r.receivers is None or receiver.name in r.receivers for r in rules)
            )
        ]
        self._post(incident, state, new)
        incident.told = [*incident.told, *new]

    def _post(self, incident: Incident, state: outbox.State, receivers: Iterable[str]) -> None:
        for receiver in receivers:
            wait = 0 if state == "report" else self._settings.notify.group_wait
            outbox.post(
                self._connection, receiver, state, described(incident, self._console), self._now, wait
            )
