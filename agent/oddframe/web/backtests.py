"""Replays the latest frames through the rules in force, so that even a new rule has a record.

It runs in a process of its own at low priority: in a thread it would hold the GIL against the agent and the API.
"""

import statistics
import threading
import time
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import structlog
from loky import ProcessPoolExecutor

from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import RULE
from oddframe.processes import side_process
from oddframe.rules.engine import Engine
from oddframe.store import activity, frame_detail, metadata, sources, watermarks
from oddframe.store.database import Database

FRAMES, FRAMES_EACH = 200_000, 50_000
# A result stands for 60 times as long as it took, so that an open page costs a sixtieth of a core at most.
_REST = 60
_IDLE_SECONDS = 5

_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Result:
    would_have_fired: dict[str, int]
    frames: int
    sources: int
    seconds: float
    finished_at: float


class Status(NamedTuple):
    state: Literal["running", "done", "failed"]
    result: Result | None


class Backtests:
    """One at a time, and only when someone asks."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._rules: object = None
        self._status = Status("done", None)
        self._began_at = self._stale_at = 0.0

    def current(self) -> Status:
        with self._db.read() as connection:
            rules = metadata.get(connection, "rules") or []
        with self._lock:
            if self._status.state == "running" and self._future.done():
                self._collect()
            if rules != self._rules:
                self._begin(rules, None)
            elif self._status.state != "running" and time.time() > self._stale_at:
                self._begin(rules, self._status.result)
            return self._status

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _begin(self, rules: list[Any], last: Result | None) -> None:
        self.close()
        self._executor = side_process(niceness=10, idle_seconds=_IDLE_SECONDS)
        self._future: Future[Result] = self._executor.submit(replay, self._db.url, rules)
        self._rules, self._status, self._began_at = rules, Status("running", last), time.time()

    def _collect(self) -> None:
        if error := self._future.exception():
            _log.warning("the backtest of the rules failed", error=str(error))
            self._status, self._stale_at = Status("failed", None), time.time() + _REST
        else:
            result = self._future.result()
            self._status = Status("done", result)
            self._stale_at = result.finished_at + _REST * (result.finished_at - self._began_at)


def replay(url: str, tables: list[Any]) -> Result:
    rules = [RULE.validate_python(table) for table in tables]
    # By id, since the sources' `top_k` windows are the same ones.
    fired: dict[str, set[str]] = {}
    counts, spans = [], []
    with Database(url) as db:
        with db.read() as connection:
            everyone = sources.every(connection)
            # As far as an agent has read. After it stopped, the lack of frames is no silence.
            read_until = watermarks.clock(connection, activity.agent_seen_at(connection) or 0).complete_until
        for source in everyone:
            with db.read() as connection:
                seen = frame_detail.latest(connection, source.id, min(FRAMES // len(everyone), FRAMES_EACH))
            if seen:
                counts.append(len(seen))
                spans.append(seen[-1].event_time - seen[0].event_time)
                engine = Engine(rules, lambda key: stored_reference(db, key))
                own = engine.resume(source.name, None)
                alerts = own.observe(seen) + ([] if source.retired else own.tick(read_until))
                alerts += engine.close(max(read_until, seen[-1].arrived_at))
                fired |= {alert.id: {alert.rule, *alert.also} for alert in alerts}
    by_rule = Counter(name for names in fired.values() for name in names)
    return Result(
        would_have_fired={rule.name: by_rule[rule.name] for rule in rules},
        frames=sum(counts),
        sources=len(counts),
        seconds=statistics.median(spans or [0.0]),
        finished_at=time.time(),
    )
