"""Excuses frames that are like those which a person has marked fine, and keeps what others would add if marked."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import sqlalchemy as sa

from oddframe.baselines.marking import traits
from oddframe.config.service import PictureSettings
from oddframe.detectors.camera.causes import cause_of
from oddframe.detectors.camera.judgement import Judgement
from oddframe.detectors.channels import LIKE, SAME
from oddframe.detectors.features.patches import Patches
from oddframe.detectors.fine.groups import Groups, Traits
from oddframe.detectors.fine.looks import FineLooks
from oddframe.detectors.fine.patches import FinePatches, Strays
from oddframe.detectors.fine.spells import Spell, is_suspect
from oddframe.detectors.reference import Reference
from oddframe.imaging.look import Look
from oddframe.rules.episodes import odd_above
from oddframe.service.scorers import Scorers
from oddframe.store import marks
from oddframe.store.database import Database
from oddframe.store.marks import Mark

if TYPE_CHECKING:
    from oddframe.service.pipeline import Task

_REFRESH_SECONDS, _EXPIRE_EVERY_SECONDS = 1.0, 600.0
_MOST_MARKS, _MOST_LOOKS = 5000, 256
"""Of a source. The newest count."""
_SURPRISE = 1.0
"""The most that an excused frame has."""
_MILD_SURPRISE = 1.2
"""From here a part adds to the test of a lasting rise."""
_FREEZE_MARGIN = 2.0
"""Times the longest freeze that was marked fine."""


class _Known:
    """One source's fine marks."""

    def __init__(self, marked: Sequence[Mark]) -> None:
        self._marked, self._by_baseline = marked, dict[str, tuple[Groups, FinePatches | None] | None]()
        looks = [
            (each.event_time, Look.from_bytes(each.example))
            for each in marked
            if each.example and "fault" in each.channels
        ]
        self.looks = FineLooks(looks[:_MOST_LOOKS]) if looks else None
        self.freeze_seconds = _FREEZE_MARGIN * max(
            (each.channels.get("frozen", 0) for each in marked), default=0
        )

    def under(self, baseline: str, reference: Reference) -> tuple[Groups, FinePatches | None] | None:
        """Codes and signals mean something only under the baseline that gave them."""
        if baseline not in self._by_baseline:
            own, batches = [each for each in self._marked if each.baseline == baseline], defaultdict(list)
            for mark in own:
                batches[mark.alert_id].append(traits(mark))
            examples = [each.example for each in own if each.example]
            self._by_baseline[baseline] = (
                (Groups(batches, reference), FinePatches(examples) if examples else None) if own else None
            )
        return self._by_baseline[baseline]


@dataclass(slots=True)
class _Watch:
    """One camera."""

    excused: bool = False
    """Its last check was, and so are the frames up to the next."""
    spell: Spell = field(default_factory=Spell)


class Fine:
    def __init__(self, db: Database, scorers: Scorers, pictures: PictureSettings) -> None:
        self._db, self._scorers, self._pictures = db, scorers, pictures
        self._known: dict[int, _Known] = {}
        self._watches: dict[int, _Watch] = defaultdict(_Watch)
        self._revision: str | None = None
        self._refreshed_at = self._expired_at = -math.inf

    def refresh(self, tasks: Sequence[Task]) -> None:
        """Take up the marks of these frames' sources."""
        missing = {task.source_id for task in tasks} - self._known.keys()
        if not missing and time.monotonic() - self._refreshed_at < _REFRESH_SECONDS:
            return
        with self._db.read() as connection:
            if (revision := marks.revision(connection)) != self._revision:
                self._known, self._revision = {}, revision
            for source_id in {task.source_id for task in tasks} - self._known.keys():
                self._known[source_id] = _Known(
                    marks.fine(connection, source_id, _MOST_MARKS) if revision else []
                )
        self._refreshed_at = time.monotonic()

    def check(self, task: Task) -> None:
        """After its camera's own check, if it has one."""
        if task.scorer and task.scorer.baseline.reference.independent:
            self._check_item(task)
        elif task.camera and task.channels:
            self._check_camera(task)

    def keep(self, connection: sa.Connection, added: Mapping[int, Task], now: float) -> None:
        rows = [
            {
                "frame_id": frame,
                "source_id": task.source_id,
                "event_time": task.frame.event_time,
                "stored_at": now,
                "content": task.example,
            }
            for frame, task in added.items()
            if task.example and self._pictures.keep
        ]
        marks.add_examples(connection, rows)
        if time.monotonic() - self._expired_at > _EXPIRE_EVERY_SECONDS:
            marks.expire_examples(connection, now - self._pictures.expiry)
            self._expired_at = time.monotonic()

    def _check_camera(self, task: Task) -> None:
        assert task.camera
        known, watch, channels = self._known[task.source_id], self._watches[task.source_id], task.channels
        look, at = task.views[task.wanted[0]].look, task.frame.event_time
        suspect = is_suspect(channels, task.score.surprise if task.score else 0.0)
        if look:
            watch.excused = bool(
                suspect and known.looks and known.looks.excuse(look, channels, task.camera.state, at)
            )
            if watch.spell.wants_look(cause_of(channels) if suspect and not watch.excused else None, at):
                task.example = look.to_bytes()
        frozen = channels.get("frozen", 0)
        if frozen > known.freeze_seconds or not (watch.excused if suspect else frozen):
            return
        healthy = Judgement(0.0).channels() | {"frozen": 0.0, "fine": LIKE}
        task.channels = {**channels, **healthy}
        _excuse(task, healthy)

    def _check_item(self, task: Task) -> None:
        assert task.score and task.scorer
        score, reference = task.score, task.scorer.baseline.reference
        known = self._known[task.source_id].under(score.baseline, reference)
        groups, patches = known or (None, None)
        match = groups and groups.match(Traits.of(score))
        odd = score.surprise > odd_above(reference)
        worth_a_pass = odd or bool(groups and (match or patches) and score.surprise > _MILD_SURPRISE)
        if match != SAME and worth_a_pass and (strays := self._strays(task)):
            # The signals of a whole part say nothing of a small defect.
            explained = groups and patches and patches.explain(strays)
            match = (
                LIKE if groups and explained and groups.bounds.hold(Traits.of(score), model=False) else None
            )
            task.example = strays.to_bytes() if odd and not match else None
        if match:
            _excuse(task, {"fine": match})

    def _strays(self, task: Task) -> Strays | None:
        assert task.scorer
        detector, views = task.scorer.detectors.get("patches"), task.views[task.scorer.baseline.preprocessing]
        if not isinstance(detector, Patches) or views.large is None:
            return None
        with self._scorers.lock:
            strays = Strays(*detector.strays(views))
        return strays if len(strays.distances) else None


def _excuse(task: Task, channels: Mapping[str, float]) -> None:
    if score := task.score:
        task.score = replace(
            score, surprise=min(score.surprise, _SURPRISE), channels={**score.channels, **channels}
        )
