"""What the agent does on a schedule, beside its loop. Every replica runs all of it; locks sort them out."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from apscheduler.job import Job
from apscheduler.schedulers.background import BackgroundScheduler

from oddframe.config.settings import Settings
from oddframe.errors import ConfigError, OddframeError, StoreError
from oddframe.inputs.stream import Stream
from oddframe.notify.dispatcher import Dispatcher
from oddframe.notify.receivers import REMIND_EVERY
from oddframe.service.disk import DiskWatch
from oddframe.service.learner import Learner
from oddframe.service.metrics import Metrics
from oddframe.service.rule_runner import RuleRunner
from oddframe.store import cap, metadata, retention
from oddframe.store.database import Database

log = structlog.get_logger()

Reload = Callable[[], Settings | None]
"""The settings, if their file has changed since the last call."""

_LAST_RETRIES = 35.0
_RELOADED = {"rules", "receivers", "notify", "retention"}


class Jobs:
    def __init__(
        self,
        db: Database,
        rules: RuleRunner,
        learner: Learner,
        metrics: Metrics,
        settings: Settings,
        reload: Reload | None,
        stopping: threading.Event,
    ) -> None:
        self._db, self._rules, self._learner, self._metrics = db, rules, learner, metrics
        self._settings, self._reload, self._stopping = settings, reload, stopping
        self._dispatcher = Dispatcher(db, settings)
        self._disk = DiskWatch(db)
        self._ending = threading.Event()
        # Without `misfire_grace_time=None`, a job that is a second late is dropped.
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        self._alerting = self._every(1, self._alert)
        self._every(2, learner.step)
        self._every(5, learner.sweep)
        self._every(60, self._retain)
        self._every(60, self._watch_disk)
        self._every(REMIND_EVERY, self._dispatcher.remind)
        if reload:
            self._every(2, self._reconfigure)

    def start(self) -> None:
        self._scheduler.start()

    def leave_rules_to_finish(self) -> None:
        """A scheduled pass would take the end of the input for a silence."""
        self._ending.set()
        self._alerting.pause()

    def finish(self, ended: Stream | None) -> None:
        """Let the rules see what has been stored, and send what they raise. `ended` is the input, if it is drained."""
        while ended and self._learner.step(ended):
            pass
        self._halt()
        with suppress(StoreError):
            self._learner.sweep(leaving=True)
        while self._rules.step(last=bool(ended)):
            pass
        self._dispatcher.flush()
        if ended:
            self._dispatcher.persist(_LAST_RETRIES, self._stopping)

    def close(self) -> None:
        self._stopping.set()
        self._halt()
        self._learner.close()
        self._dispatcher.close()
        self._disk.close()

    def _halt(self) -> None:
        self._ending.set()
        if self._scheduler.running:
            self._scheduler.shutdown()

    def _every(self, seconds: float, step: Callable[[], bool | None]) -> Job:
        """A step is repeated at once for as long as it says that more is left."""

        def job() -> None:
            try:
                while step() and not self._ending.is_set():
                    pass
            except OddframeError as error:
                log.warning("a scheduled job failed, and will run again", job=step.__name__, error=str(error))

        return self._scheduler.add_job(job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))

    def _alert(self) -> bool:
        with self._metrics.stage("rules").time():
            more = self._rules.step()
        self._metrics.rules_passed()
        self._dispatcher.dispatch()
        return more

    def _retain(self) -> bool:
        """The cap comes second, so that it drops nothing for the sake of what has expired."""
        if retention.step(self._db, self._settings.retention, self._settings.pictures, time.time()):
            return True
        if max_size := self._settings.retention.max_size:
            for _ in cap.steps(self._db, max_size):
                if self._ending.is_set() or self._settings.retention.max_size != max_size:
                    break
        return False

    def _watch_disk(self) -> None:
        self._disk.step(self._settings, time.time())

    def _reconfigure(self) -> None:
        try:
            settings = self._reload and self._reload()
            if not settings:
                return
            self._dispatcher.configure(settings)
        except ConfigError as error:
            log.error("the changed settings are refused, and the old rules stay", error=str(error))
            with self._db.write() as connection:
                metadata.put(connection, metadata.REFUSED_SETTINGS, {"at": time.time(), "error": str(error)})
            return
        self._rules.configure(settings)
        self._settings = self._settings.model_copy(
            update={name: getattr(settings, name) for name in _RELOADED}
        )
        log.info("rules reloaded", rules=[rule.name for rule in settings.rules])
        if others := [
            name
            for name, value in settings
            if name not in _RELOADED and value != getattr(self._settings, name)
        ]:
            log.warning("these tables take effect at the next start", tables=others)
