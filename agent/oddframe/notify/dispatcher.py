"""Empties the outbox, at least once a notification and with one id for all of its attempts."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait

import structlog

from oddframe.config.settings import Settings
from oddframe.errors import DeliveryError, StoreError
from oddframe.notify import receivers
from oddframe.notify.notification import described, notification
from oddframe.store import alerts, failures, outbox
from oddframe.store.database import Database

log = structlog.get_logger()

_LONGEST_PAUSE = 300.0
_GIVE_UP_AFTER = 3 * 86_400.0


class Dispatcher:
    """Each receiver is served on a thread of its own, so that one that hangs holds up no other."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._threads = ThreadPoolExecutor(32, "oddframe-dispatch")
        self._busy: dict[str, threading.Lock] = {}
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._receivers = {
            each.name: receivers.build(each, settings.kafka_client) for each in settings.receivers
        }
        self._console = str(settings.notify.console_url or "") or None

    def dispatch(self) -> None:
        with self._db.read() as connection:
            due = outbox.due(connection, time.time())
        for name in due:
            if not self._busy.setdefault(name, threading.Lock()).locked():
                self._threads.submit(self._serve, name)

    def flush(self) -> None:
        """One attempt at all that waits, before the agent ends. What fails stays for the next start."""
        with self._db.write() as connection:
            outbox.hurry(connection, now := time.time())
            due = outbox.due(connection, now)
        wait([self._threads.submit(self._serve, name) for name in due])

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

    def _remind(self, name: str, receiver: receivers.Receiver) -> None:
        try:
            with self._busy.setdefault(name, threading.Lock()):
                with self._db.read() as connection:
                    firing = alerts.listing(connection, state="firing")
                if notified := [
                    described(incident, self._console) for incident in firing if name in incident.notified
                ]:
                    receiver.send(notification(str(uuid.uuid4()), "firing", notified))
        except (DeliveryError, StoreError) as error:
            log.warning("reminder failed", receiver=name, error=str(error))

    def _serve(self, name: str) -> None:
        try:
            with self._busy.setdefault(name, threading.Lock()):
                while self._deliver_next(name):
                    pass
        except StoreError as error:
            log.warning("cannot read the outbox", error=str(error))
        except Exception:
            log.exception("delivery failed", receiver=name)

    def _deliver_next(self, name: str) -> bool:
        with self._db.write() as connection:
            entry = outbox.claim(connection, name, time.time())
        if entry is None:
            return False
        try:
            if name not in self._receivers:
                raise DeliveryError("it is no longer in the settings")
            self._receivers[name].send(notification(entry.id, entry.state, entry.alerts))
        except DeliveryError as error:
            now = time.time()
            with self._db.write() as connection:
                failures.note(connection, name, str(error), now)
            if now - entry.created_at < _GIVE_UP_AFTER:
                pause = min(2.0 ** min(entry.attempts - 1, 16), _LONGEST_PAUSE)
                log.warning("delivery failed", receiver=name, id=entry.id, error=str(error), retry_in=pause)
                with self._db.write() as connection:
                    outbox.postpone(connection, entry, now + pause, str(error))
                return False
            log.error("delivery given up", receiver=name, id=entry.id, error=str(error))
        else:
            with self._db.write() as connection:
                failures.clear(connection, name)
        with self._db.write() as connection:
            outbox.remove(connection, entry)
        return True
