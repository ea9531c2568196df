"""Saves changes to alerts, and decides who is to hear of them."""

from collections.abc import Iterable

import sqlalchemy as sa

from oddframe.config.settings import Settings
from oddframe.notify.notification import described
from oddframe.records import Alert
from oddframe.store import alerts, marks, outbox
from oddframe.store.alerts import Ending, StoredAlert
from oddframe.store.sources import Source


class Router:
    """A receiver hears once that an alert fired and, if it heard that, once that it resolved."""

    def __init__(
        self, connection: sa.Connection, settings: Settings, sources: Iterable[Source], now: float
    ) -> None:
        self._connection, self._settings, self._now = connection, settings, now
        self._sources = {source.name: source for source in sources}
        self._muted = {name for name, source in self._sources.items() if (source.muted_until or 0) > now}
        self._console = str(settings.notify.console_url or "") or None

    def record(self, changes: Iterable[Alert]) -> None:
        """Of an alert's snapshots only the last one in each state matters, and the first for who is told."""
        histories: dict[str, list[Alert]] = {}
        for alert in changes:
            histories.setdefault(alert.id, []).append(alert)
        for history in histories.values():
            first, last = history[0], history[-1]
            source = self._sources.get(first.source or "")
            stored = alerts.get(self._connection, first.id)
            # A rule that is removed and put back may raise the same alert again.
            if stored is None or (stored.ending and first.state == "firing"):
                stored = StoredAlert(first, first.rule, [], memory=source.memory if source else 0)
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
                    stored.ending = self._ending(stored, source) if source else "repaired"
                    self._post(stored, "resolved", stored.notified)
            alerts.save(self._connection, stored)

    def release_held(self) -> None:
        """An alert that outlasts its source's mute is announced then."""
        for stored in alerts.held(self._connection):
            if stored.alert.source not in self._muted:
                self._tell(stored, "firing")
                alerts.save(self._connection, stored)

    def _ending(self, stored: StoredAlert, source: Source) -> Ending:
        alert = stored.alert
        if source.retired:
            return "retired"
        in_force = {(rule.name, rule.kind) for rule in self._settings.rules if rule.selects(source.name)}
        if (alert.rule, alert.kind) not in in_force:
            return "rule removed"
        # No new idea of what is normal can make frames arrive, or make them readable.
        accepted = source.memory != stored.memory and alert.kind not in ("silent", "rejects")
        return "accepted" if accepted or marks.of_alert(self._connection, alert.id) == "fine" else "repaired"

    def _tell(self, stored: StoredAlert, state: outbox.State) -> None:
        seen_by = {stored.alert.rule, *stored.alert.also}
        rules = [rule for rule in self._settings.rules if rule.name in seen_by]
        new = [
            receiver
            for receiver in self._settings.receivers
            if receiver.name not in stored.notified
            and (
                receiver.kind == "log"
                or stored.alert.kind == "disk"  # The agent raises it, so no rule names its receivers.
                or any(r.receivers is None or receiver.name in r.receivers for r in rules)
            )
        ]
        muted = stored.alert.source in self._muted
        names = [receiver.name for receiver in new if receiver.kind == "log" or not muted]
        stored.held = muted and (stored.held or bool(new))
        self._post(stored, state, names)
        stored.notified = [*stored.notified, *names]

    def _post(self, stored: StoredAlert, state: outbox.State, receivers: Iterable[str]) -> None:
        # A digest waits too: the picture of its latest frame may still be being drawn.
        wait = self._settings.notify.group_wait
        for receiver in receivers:
            outbox.post(self._connection, receiver, state, described(stored, self._console), self._now, wait)
