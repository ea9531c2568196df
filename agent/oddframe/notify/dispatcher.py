"""Empties the outbox, at least once a notification and with one id for all of its attempts."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import structlog

from oddframe.config.settings import Settings
from oddframe.errors import DeliveryError, StoreError
from oddframe.notify import receivers
from oddframe.notify.errors import BusyError, LastingError, PartialError, RefusedError, TooLargeError
from oddframe.notify.notification import described, notification
from oddframe.notify.picture import attachment
from oddframe.store import alerts, failures, outbox
from oddframe.store.database import Database
from oddframe.store.outbox import Entry

log = structlog.get_logger()

_LONGEST_PAUSE = 300.0
_GIVE_UP_AFTER = 3 * 86_400.0
# The targets that work wait for their next notification meanwhile, so these take only 15 s.
_PARTIAL_ATTEMPTS = 5


class Dispatcher:
    """Each receiver is served on a thread of its own, so that one that hangs holds up no other."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._threads = ThreadPoolExecutor(32, "oddframe-dispatch")
        self._busy: dict[str, threading.Lock] = {}
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        built = {each.name: receivers.build(each, settings.kafka_client) for each in settings.receivers}
        self._receivers = {name: each for parts in built.values() for name, each in parts.items()}
        self._parts = {name: list(parts) for name, parts in built.items() if name not in parts}
        """The receivers that stand for several, each with a queue of its own."""
        self._console = str(settings.notify.console_url or "") or None
        with self._db.write() as connection:
            failures.keep_only(connection, self._receivers)
            outbox.hurry(connection, time.time(), unsent=False)

    def dispatch(self) -> None:
        for name in self._due():
            if not self._busy.setdefault(name, threading.Lock()).locked():
                self._threads.submit(self._serve, name)

    def flush(self) -> None:
        """One attempt at all that waits, before the agent ends. What fails stays for the next start."""
        with self._db.write() as connection:
            outbox.hurry(connection, time.time(), unsent=True)
        for name in self._parts:
            self._serve(name)
        wait([self._threads.submit(self._serve, name) for name in self._due()])

    def persist(self, seconds: float, stopping: threading.Event) -> None:
        """Go on retrying for a while, since no next start may come."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self._db.read() as connection:
                if not outbox.depth(connection):
                    return
            if stopping.wait(0.25):
                return
            self.dispatch()
        log.error("notifications are undelivered, and wait in the database for the next start")

    def remind(self) -> None:
        """Alertmanager forgets an alert that is not sent again."""
        for name, receiver in self._receivers.items():
            if isinstance(receiver, receivers.Alertmanager):
                self._threads.submit(self._remind, name, receiver)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _due(self) -> set[str]:
        with self._db.read() as connection:
            return outbox.due(connection, time.time())

    def _remind(self, name: str, receiver: receivers.Receiver) -> None:
        try:
            with self._busy.setdefault(name, threading.Lock()):
                with self._db.read() as connection:
                    firing = alerts.listing(connection, state="firing")
                if notified := [described(each, self._console) for each in firing if name in each.notified]:
                    receiver.send(notification(str(uuid.uuid4()), "firing", notified))
        except (DeliveryError, StoreError) as error:
            log.warning("reminder failed", receiver=name, error=str(error))

    def _serve(self, name: str) -> None:
        try:
            with self._busy.setdefault(name, threading.Lock()):
                while entry := self._claim(name):
                    if not self._deliver(entry):
                        break
        except StoreError as error:
            log.warning("cannot read the outbox", error=str(error))
        except Exception:
            log.exception("delivery failed", receiver=name)

    def _claim(self, name: str) -> Entry | None:
        with self._db.write() as connection:
            return outbox.claim(connection, name, time.time())

    def _deliver(self, entry: Entry) -> bool:
        """Says whether to go on to the receiver's next notification."""
        receiver = self._receivers.get(entry.receiver)
        if parts := self._parts.get(entry.receiver):
            return self._split(entry, [replace(entry, receiver=name) for name in parts])
        # Each digest has a sheet of pictures to itself.
        apart = receiver and (receiver.one_by_one or (receiver.takes_pictures and entry.state == "report"))
        if apart and len(entry.alerts) > 1:
            return self._split(entry, [replace(entry, alerts=[alert]) for alert in entry.alerts])
        try:
            if receiver is None:
                raise LastingError("it is no longer in the settings")
            sent = self._send(receiver, entry)
        except DeliveryError as error:
            if isinstance(error, TooLargeError) and (half := len(entry.alerts) // 2):
                halves = entry.alerts[:half], entry.alerts[half:]
                return self._split(entry, [replace(entry, alerts=each) for each in halves])
            return self._fail(entry, error)
        with self._db.write() as connection:
            outbox.remove(connection, entry)
            if sent:
                failures.clear(connection, entry.receiver)
        return True

    def _send(self, receiver: receivers.Receiver, entry: Entry) -> bool:
        """Leaves out the end of any alert whose firing the receiver missed. Says whether anything was left."""
        with self._db.read() as connection:
            missed = alerts.missed_by(connection, entry.receiver, entry.alert_ids)
            picture = None
            if receiver.takes_pictures and entry.state != "resolved":
                found = (alerts.get(connection, each) for each in entry.alert_ids)
                picture = attachment(connection, [each.alert for each in found if each])
        if news := [
            alert for alert in entry.alerts if entry.state != "resolved" or alert["id"] not in missed
        ]:
            receiver.send(notification(entry.id, entry.state, news), picture)
        return bool(news)

    def _split(self, entry: Entry, parts: list[Entry]) -> bool:
        with self._db.write() as connection:
            outbox.split(connection, entry, parts)
        return True

    def _fail(self, entry: Entry, error: DeliveryError) -> bool:
        """Postpones the notification or gives it up, and says whether it gave it up."""
        now, name, known = time.time(), entry.receiver, entry.receiver in self._receivers
        pause = _LONGEST_PAUSE
        if not isinstance(error, LastingError):
            pause = min(2.0 ** min(entry.attempts - 1, 16), _LONGEST_PAUSE)
        with self._db.write() as connection:
            if known:
                rest = now + error.seconds if isinstance(error, BusyError) else None
                failures.note(connection, name, str(error), now, not_before=rest)
            if isinstance(error, PartialError):
                retry = error.retry and entry.attempts < _PARTIAL_ATTEMPTS
            else:
                hopeful = now - entry.created_at < _GIVE_UP_AFTER and not isinstance(error, RefusedError)
                retry = hopeful or (known and alerts.any_open(connection, entry.alert_ids))
                if not retry and entry.state == "firing":
                    alerts.note_missed(connection, name, entry.alert_ids)
            if retry:
                log.warning("delivery failed", receiver=name, id=entry.id, error=str(error), retry_in=pause)
                outbox.postpone(connection, entry, now + pause, str(error))
            else:
                log.error("delivery given up", receiver=name, id=entry.id, error=str(error))
                outbox.remove(connection, entry)
        return not retry
