"""Shows stored frames to the rules, one replica at a time.

A pass is one transaction: the frames leave the queue, and the rules' state, the roll-ups, the alerts and their
notifications are written, or none of it happens.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache

import sqlalchemy as sa

from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import RULE
from oddframe.config.settings import Settings
from oddframe.notify.router import Router
from oddframe.records import Alert, Observation
from oddframe.rules.engine import Engine
from oddframe.rules.episodes import Episode
from oddframe.rules.top_k import Digest
from oddframe.store import metadata, observations, rollups, rule_states, samples, sources, watermarks
from oddframe.store.database import Database, lock
from oddframe.store.frames import LATENESS
from oddframe.store.observations import Waiting
from oddframe.store.sources import Source

_PASS = 4000
_TICK_EVERY = 5.0


@contextmanager
def _digests(connection: sa.Connection, engine: Engine) -> Iterator[None]:
    """Gives the engine each `top_k` rule's open windows, and saves them afterwards if they have changed."""
    rules = {f"top_k {digest.rule.name}": digest.rule for digest in engine.digests}
    saved = {name: metadata.get(connection, name) for name in rules}
    engine.digests = [Digest(rule, saved[name]) for name, rule in rules.items()]
    yield
    for name, digest in zip(rules, engine.digests, strict=True):
        if (state := digest.save()) != saved[name]:
            metadata.put(connection, name, state)


class RuleRunner:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._reference = lru_cache(maxsize=4096)(lambda digest: stored_reference(db, digest))
        self._ticked_at = 0.0
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._current = settings, Engine(settings.rules, self._reference)
        with self._db.write() as connection:
            metadata.put(
                connection, "rules", [RULE.dump_python(rule, mode="json") for rule in settings.rules]
            )
            metadata.remove(connection, metadata.REFUSED_SETTINGS)

    def step(self, *, last: bool = False) -> bool:
        """One pass; says whether frames are left. With `last` the input has ended, and nothing is waited for."""
        settings, engine = self._current
        with self._db.write() as connection:
            if not lock(connection, "rules", wait=last):
                return False
            now = time.time()
            waiting, held, seen_until = self._take(connection, now, last)
            more, tick = len(waiting) == _PASS, not last and now - self._ticked_at >= _TICK_EVERY
            everyone = {source.id: source for source in sources.every(connection)}
            by_source: dict[int, list[Observation]] = {
                each: [] for each in everyone if tick and each not in held
            }
            for frame in waiting:
                by_source.setdefault(frame.source_id, []).append(frame.observation)
            with _digests(connection, engine):
                changes = self._observe(connection, engine, everyone, by_source, seen_until if tick else None)
                changes += engine.close(now, early=True) if last and not more else engine.close(seen_until)
            router = Router(
                connection, settings, sources.every(connection) if changes else everyone.values(), now
            )
            router.record(changes)
            if tick:
                router.release_held()
                self._ticked_at = now
        return more

    def _take(
        self, connection: sa.Connection, now: float, last: bool
    ) -> tuple[list[Waiting], set[int], float]:
        """The frames that are due, the sources that are held back, and the time up to which all else is seen."""
        clock = watermarks.clock(connection, now)
        held = samples.held(connection)
        arrived_by = now + 2 * LATENESS if last else clock.reached
        waiting = observations.take(connection, arrived_by=arrived_by, now=now, held=held, limit=_PASS)
        if waiting:
            rollups.add(connection, waiting)
        earliest = observations.earliest_pending(connection, held) or math.inf
        return waiting, held, min(clock.complete_until, earliest)

    def _observe(
        self,
        connection: sa.Connection,
        engine: Engine,
        everyone: dict[int, Source],
        by_source: dict[int, list[Observation]],
        watermark: float | None,
    ) -> list[Alert]:
        saved = rule_states.load(connection, by_source)
        changes, rows, runs = [], [], []
        for source_id, frames in by_source.items():
            if not frames and source_id not in saved:
                continue
            name, old = everyone[source_id].name, saved.get(source_id, {})
            if everyone[source_id].retired and frames:
                sources.update(connection, source_id, retired=False)
            # With no rules, its open alerts resolve and what the rules remembered is dropped.
            resting = everyone[source_id].retired and not frames
            episode = Episode(**old["episode"]) if old.get("episode") else None
            own = Engine((), self._reference) if resting else engine
            rules = own.resume(name, old.get("state"), episode)
            changes += rules.observe(frames)
            if watermark:
                changes += rules.tick(watermark)
            for run in (run for run in rules.episodes if frames and run.frames > 1):
                span = {"started_at": run.started_at, "ended_at": run.ended_at, "frames": run.frames}
                runs.append({"source_id": source_id} | span)
            row = {
                "source_id": source_id,
                "last_seen": max([old.get("last_seen", 0.0), *(frame.arrived_at for frame in frames)]),
                "state": rules.save(),
                "episode": asdict(rules.episodes[-1]) if rules.episodes else None,
            }
            if row != old:
                rows.append(row)
        rule_states.save(connection, rows, runs)
        return changes
