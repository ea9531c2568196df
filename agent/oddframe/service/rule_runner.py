"""Shows stored frames to the rules, one replica at a time.

A pass is one transaction: the frames leave the queue, and the rules' state, the roll-ups, the alerts and their
notifications are written, or none of it happens.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial

import sqlalchemy as sa

from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import RULE
from oddframe.config.settings import Settings
from oddframe.notify.digest import detailed
from oddframe.notify.router import Router
from oddframe.records import Alert, Observation
from oddframe.rules import saved, silence
from oddframe.rules.engine import HISTORY, Engine, SourceRules
from oddframe.rules.episodes import Episode
from oddframe.rules.top_k import Contenders, Digest
from oddframe.store import metadata, observations, rollups, rule_states, samples, sources, watermarks, windows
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
    before = {name: metadata.get(connection, name) for name in rules}
    engine.digests = [Digest(rule, before[name]) for name, rule in rules.items()]
    yield
    for name, digest in zip(rules, engine.digests, strict=True):
        if (state := digest.save()) != before[name]:
            metadata.put(connection, name, state)


class RuleRunner:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._reference = lru_cache(maxsize=4096)(lambda digest: stored_reference(db, digest))
        self._ticked_at = 0.0
        self.contenders = Contenders()
        # With no rules, a retired source's alerts end, and only its cadence is remembered.
        self._no_rules = Engine([silence.CADENCE], self._reference)
        self.configure(settings)
        with db.write() as connection:
            metadata.put(connection, "learn_frames", settings.learn.frames)
            own = [(pattern, settings.learn.of(pattern).frames) for pattern in settings.learn.sources]
            metadata.put(connection, "learn_frames_by_source", own)

    def configure(self, settings: Settings) -> None:
        self._current = settings, Engine([*settings.rules, silence.CADENCE], self._reference)
        self.contenders.configure(settings.rules)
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
                if everyone[frame.source_id].retired and frame.since_retirement and not frame.again:
                    sources.update(connection, frame.source_id, retired=False)
                    everyone[frame.source_id] = replace(everyone[frame.source_id], retired=False)
                by_source.setdefault(frame.source_id, []).append(frame.observation)
            with _digests(connection, engine):
                changes = self._observe(connection, engine, everyone, by_source, seen_until, tick)
                reports = engine.close(now, early=True) if last and not more else engine.close(seen_until)
            changes += [detailed(connection, report, engine.limits) for report in reports]
            router = Router(connection, settings, everyone.values(), now)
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
        watermark: float,
        tick: bool,
    ) -> list[Alert]:
        stored, now = rule_states.load(connection, by_source), time.time()
        changes, rows, runs = [], [], []
        for source_id, frames in by_source.items():
            if not frames and source_id not in stored:
                continue
            source, old = everyone[source_id], stored.get(source_id, {})
            own, state = self._no_rules if source.retired else engine, saved.load(old.get("state"))
            silence.carry_over(state.checks, own.rules, retired=source.retired, watermark=watermark, now=now)
            episode = Episode(**old["episode"]) if old.get("episode") else None
            history = partial(windows.up_to, connection, source_id, count=HISTORY)
            rules = SourceRules(own, source.name, state, episode, history)
            changes += rules.observe(frames)
            if tick:
                changes += rules.tick(watermark)
            for run in (run for run in rules.episodes if frames and run.frames > 1):
                span = {"started_at": run.started_at, "ended_at": run.ended_at, "frames": run.frames}
                runs.append({"source_id": source_id} | span)
            row = {
                "source_id": source_id,
                "last_seen": max(
                    [min(old.get("last_seen", 0.0), now), *(frame.arrived_at for frame in frames)]
                ),
                "state": rules.save(),
                "episode": asdict(rules.episodes[-1]) if rules.episodes else None,
            }
            if row != old:
                rows.append(row)
        rule_states.save(connection, rows, runs)
        return changes
