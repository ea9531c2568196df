"""Shows stored frames to the rules, one replica at a time.

A pass is one transaction: the frames leave the queue, and the rules' state, the roll-ups, the alerts and their
notifications are written, or none of it happens.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import RULE, TopK
from oddframe.config.settings import Settings
from oddframe.notify.router import Router
from oddframe.records import Alert, Observation
from oddframe.rules.engine import Engine
from oddframe.rules.episodes import Episode, follow
from oddframe.rules.incidents import suspect
from oddframe.rules.windows import Windows
from oddframe.store import metadata, observations, rollups, rule_states, samples, sources, watermarks
from oddframe.store.database import Database, lock
from oddframe.store.frames import LATENESS
from oddframe.store.observations import Waiting
from oddframe.store.sources import Source

_PASS = 4000
_TICK_EVERY = 5.0


@contextmanager
def _windows(connection: sa.Connection, settings: Settings) -> Iterator[list[Windows]]:
    """Each `top_k` rule's open windows, which are saved afterwards if they have changed."""
    rules = {f"top_k {rule.name}": rule for rule in settings.rules if isinstance(rule, TopK)}
    saved = {name: metadata.get(connection, name) for name in rules}
    windows = {name: Windows(rule, saved[name]) for name, rule in rules.items()}
    yield list(windows.values())
    for name, each in windows.items():
        if (state := each.save()) != saved[name]:
            metadata.put(connection, name, state)


class RuleRunner:
    def __init__(self, db: Database, *arguments: Any) -> None:
        self._db, settings = db, arguments[-1]
        self._reference = lru_cache(maxsize=4096)(lambda digest: stored_reference(db, digest))
        self._ticked_at = 0.0
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._current = settings, Engine(settings.rules, self._reference)
        with self._db.write() as connection:
            metadata.put(
                connection, "rules", [RULE.dump_python(rule, mode="json") for rule in settings.rules]
            )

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
            with _windows(connection, settings) as windows:
                changes = self._watch(
                    connection, engine, everyone, by_source, windows, seen_until if tick else None
                )
                for each in windows:
                    changes += each.close(now, early=True) if last and not more else each.close(seen_until)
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
        waiting = observations.take(
            connection,
            arrived_by=now + 2 * LATENESS if last else clock.reached,
            now=now,
            held=held,
            limit=_PASS,
        )
        if waiting:
            rollups.add(connection, waiting)
        return (
            waiting,
            held,
            min(clock.complete_until, observations.earliest_pending(connection, held) or math.inf),
        )

    def _watch(
        self,
        connection: sa.Connection,
        engine: Engine,
        everyone: dict[int, Source],
        by_source: dict[int, list[Observation]],
        windows: Sequence[Windows],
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
            watch = (Engine((), self._reference) if resting else engine).resume(name, old.get("state"))
            changes += watch.observe(frames)
            if watermark:
                changes += watch.tick(watermark)
            episodes = self._episodes(name, old.get("episode"), frames, windows)
            runs += [
                {
                    "source_id": source_id,
                    "started_at": run.started_at,
                    "ended_at": run.ended_at,
                    "frames": run.frames,
                }
                for run in episodes
                if run.frames > 1
            ]
            row = {
                "source_id": source_id,
                "last_seen": max([old.get("last_seen", 0.0), *(frame.arrived_at for frame in frames)]),
                "state": watch.save(),
                "episode": asdict(episodes[-1]) if episodes else old.get("episode"),
            }
            if row != old:
                rows.append(row)
        rule_states.save(connection, rows, runs)
        return changes

    def _episodes(
        self, source: str, saved: Any, frames: Iterable[Observation], windows: Sequence[Windows]
    ) -> list[Episode]:
        """The episodes that these frames belong to. The frames are offered to the `top_k` windows on the way."""
        episode = Episode(**saved) if saved else None
        windows = [each for each in windows if each.rule.selects(source)]
        touched: list[Episode] = []
        for frame in frames:
            if frame.score:
                own = follow(episode, frame.event_time, frame.score, self._reference(frame.score.baseline))
                if own and not (touched and touched[-1] is own):
                    touched.append(episode := own)
                for each in windows:
                    each.add(suspect(source, frame), frame.arrived_at, own)
        return touched
