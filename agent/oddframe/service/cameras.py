"""Runs each camera's monitor in the pipeline, and keeps it in the database for restarts and other replicas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import ConfigDict, TypeAdapter, with_config

from oddframe.baselines.scorer import Scorer
from oddframe.baselines.verdict import verdict
from oddframe.config.base import matches
from oddframe.config.rules import ignored
from oddframe.config.settings import Settings
from oddframe.detectors.camera.comparison import Profile
from oddframe.detectors.camera.memory import CHECK_SECONDS, FIRST_FRAMES, HOUR, Remembered
from oddframe.detectors.camera.monitor import Monitor, Options, State
from oddframe.imaging.look import Look
from oddframe.imaging.prepared import Prepared
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.pace import Pace
from oddframe.records import Frame, Score
from oddframe.store import alerts, looks
from oddframe.store.looks import Key
from oddframe.store.sources import Source

_SAVE_SECONDS = 60.0
"""On the camera's clock. A change of its looks, or of whether it looks faulty, is saved at once."""
SLOW_SECONDS = HOUR
"""A camera that has been watched for this long is fitted on what frames it has."""


class Turn(NamedTuple):
    """What is decided of a frame before it is decoded."""

    pace: Pace | None
    """None for a frame that comes after a later one, as from another partition."""
    due: bool
    """Whether its check is. Among a camera's first frames, those between are checked too."""
    needs_look: bool


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(slots=True)
class _Saved:
    memory: int
    monitor: State = field(default_factory=State)
    mask: str | None = None
    """Looks under another mask cannot be compared."""
    pace: Pace = field(default_factory=Pace)
    arrived_at: float = 0.0


_SAVED = TypeAdapter(_Saved)


class Camera:
    """One memory of one source."""

    def __init__(
        self, connection: sa.Connection, source: Source, scorers: list[Scorer], settings: Settings
    ) -> None:
        self.key, self.revision = Key(source.id, source.memory), 0
        self._keeps_pixels = settings.pictures.keep
        fixed, stopped = (
            any(matches(source.name, pattern) for pattern in patterns)
            for patterns in (settings.cameras.fixed_light, settings.cameras.stop_learning)
        )
        self._options = Options(fixed, not stopped, ignored(settings.rules, source.name))
        self._saved, self._monitor = _Saved(source.memory), Monitor(options=self._options)
        self._added: dict[float, tuple[Frame | None, dict[str, Any]]] = {}
        self._stored: set[float] = set()
        self._late: dict[str, float] = {}
        self._saved_as: tuple[object, ...] = ()
        self.load(connection)

        person = bool(source.learning and source.origin == "accepted")
        begins = not self._monitor.memory.looks or self._saved.memory != source.memory
        self._first_looks = scorers[-1].first_looks if begins and scorers and not source.learning else None
        if begins and person:
            self._monitor.state.accept()
        self._saved.memory = source.memory
        # An alert from before there was a memory must not end because its fault is taken for the first looks.
        firing = alerts.listing(connection, state="firing", source=source.name)
        self._wary = (
            begins and not person and any(each.alert.kind not in ("silent", "rejects") for each in firing)
        )
        self._pace, self._arrived_at, self._slot = self._saved.pace, self._saved.arrived_at, -1

    @property
    def state(self) -> State:
        return self._monitor.state

    @property
    def fixed_view(self) -> bool:
        return self._monitor.state.view.fixed

    @property
    def bad_start(self) -> bool:
        return self.fixed_view and self._monitor.bad_start

    @property
    def is_new(self) -> bool:
        return self._monitor.state.checks <= FIRST_FRAMES

    @property
    def is_slow(self) -> bool:
        return self.fixed_view and self._monitor.memory.age >= SLOW_SECONDS

    def load(self, connection: sa.Connection) -> None:
        """Take up what another replica, a person or an earlier run has stored."""
        row = looks.state(connection, self.key)
        self.revision = row.revision if row else 0
        if row and row.state and self._keeps_pixels:
            self._saved, times = _SAVED.validate_json(row.state), looks.times(connection, self.key)
            known = {each.time: each for each in self._monitor.memory.looks}
            for look in looks.rows(connection, self.key, set(times) - known.keys()):
                known[look.time] = Remembered(
                    look.time, look.novelty, Profile.of(Look.from_bytes(look.content))
                )
            self._stored, self._added = known.keys() & times, {}
            if known.keys() - self._stored:
                self._saved.monitor.habits.latest = None
            self._monitor = Monitor(
                self._saved.monitor, [known[at] for at in times if at in known], self._options
            )

    def plan(self, frame: Frame) -> Turn:
        last = self._pace.event_time
        if last is not None and frame.event_time < last and frame.arrived_at <= self._arrived_at:
            before, self._slot = self._slot, int(frame.event_time // CHECK_SECONDS)
            return Turn(None, self._slot != before, self._slot != before)
        previous = self._pace.slot(CHECK_SECONDS)
        self._pace, self._arrived_at, self._slot = self._pace.after(frame.event_time), frame.arrived_at, -1
        due = self._pace.slot(CHECK_SECONDS) != previous
        return Turn(self._pace, due, due or (self.fixed_view and self._monitor.eager))

    def see(
        self,
        frame: Frame,
        turn: Turn,
        views: Prepared,
        how: Preprocessing,
        scored: tuple[Score, Scorer] | None,
    ) -> dict[str, float]:
        """The frame's channels. Until a baseline says that this is a camera, unrelated frames have none."""
        if not (scored or self.fixed_view):
            if turn.pace and views.look:
                self._monitor.glance(views.look, turn.pace.clock)
            return {}
        if turn.pace is None:
            if views.look:
                self._late = self._monitor.judge_alone(views.look, frame.event_time)
            return self._late
        self._begin(how, turn.pace.clock)
        monitor, clock = self._monitor, turn.pace.clock
        self._saved.pace, self._saved.arrived_at = turn.pace, frame.arrived_at
        if views.look and (turn.due or monitor.eager):
            wary = self._wary and monitor.state.to_trust and scored
            doubted = bool(wary and scored and verdict(scored[0], scored[1].limits).odd)
            monitor.check(views.look, views.digest, clock, doubted=doubted)
            if monitor.memory.looks and monitor.memory.looks[-1].time == clock:
                more = {"preprocessing": how.model_dump_json(), "views": views.to_bytes()}
                self._added[clock] = frame, {"content": views.look.to_bytes(), **more}
        return monitor.state.channels

    @property
    def unsaved(self) -> bool:
        return self._outline() != self._saved_as

    def save(self, connection: sa.Connection, ids: Mapping[int, int]) -> None:
        """`ids` has the row's id by `id(frame)`. It may be repeated if the transaction fails; else call `saved`."""
        present = {each.time: each.novelty for each in self._monitor.memory.looks if self._keeps_pixels}
        added = [
            {"time": at, "novelty": present[at], "frame_id": ids.get(id(frame)), **row}
            for at, (frame, row) in self._added.items()
            if at in present
        ]
        self._saved.monitor = self._monitor.state
        state = _SAVED.dump_json(self._saved) if self._keeps_pixels else b""
        row = {"state": state, "fixed_view": self.fixed_view}
        revision = looks.save(connection, self.key, row, added, self._stored - present.keys())
        # If someone else has saved in between, the next refresh loads what they added or removed.
        self.revision = revision if revision == self.revision + 1 else -1

    def saved(self) -> None:
        self._added, self._saved_as = {}, self._outline()
        self._stored = {each.time for each in self._monitor.memory.looks}

    def _outline(self) -> tuple[object, ...]:
        state, newest = self._monitor.state, self._monitor.memory.looks[-1:]
        faulty = state.suspicion.lasting, state.channels.get("frozen", 0) > 0
        return self._saved.pace.slot(_SAVE_SECONDS), [each.time for each in newest], faulty, state.view.fixed

    def _begin(self, how: Preprocessing, clock: float) -> None:
        """Start afresh under a new mask, and from the baseline's looks if it has any."""
        if (mask := repr(how.mask)) != (self._saved.mask or mask):
            self._monitor = Monitor(options=self._options)
        self._saved.mask = mask
        if first := self._first_looks:
            kept, new = self._monitor.memory.looks, first.remembered(clock)
            self._monitor = Monitor(self._monitor.state if kept else first.state(), kept + new, self._options)
            for each, look in zip(new, first.looks, strict=True):
                self._added[each.time] = (
                    None,
                    {"content": look.to_bytes(), "preprocessing": None, "views": None},
                )
            self._first_looks = None
