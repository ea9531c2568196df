"""Marks frames and alerts "fine" or "odd", and takes that back. Running agents follow within seconds."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from oddframe.baselines import alert_frames
from oddframe.detectors.camera.causes import cause_of
from oddframe.detectors.channels import read
from oddframe.detectors.fine.groups import Space, Traits, gathered
from oddframe.detectors.fine.spells import LONGEST_SPACING_SECONDS, is_suspect
from oddframe.detectors.reference import Reference
from oddframe.errors import BaselineError
from oddframe.records import Alert, Observation
from oddframe.rules import saved
from oddframe.store import baselines, frame_detail, marks, rule_states
from oddframe.store.database import lock
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.marks import Label, Mark

_NO_LOOK = (
    "No look of it is kept, so the same view can alert again. "
    "While the camera shows it, accept it as well as the present normal."
)
_NOTHING_SHARED = (
    "Its frames share nothing that the agent can recognise, so only copies of them count as fine. "
    "If the change is for good, accept the source as normal."
)


@dataclass
class Marked:
    frames: int = 0
    """How many marks were set or taken back."""
    expired: list[int] = field(default_factory=list)
    """Frames that have no row, and so were passed over."""
    caveat: str | None = None
    """Why "fine" will not keep the same alert away."""


def mark_frames(connection: sa.Connection, labels: Mapping[int, Label | None]) -> Marked:
    """None takes a mark back. One that has the label already is left as it is."""
    lock(connection, "marks")
    present = marks.of_frames(connection, list(labels))
    changed = {
        frame: label
        for frame, label in labels.items()
        if label and not (frame in present and present[frame].label == label)
    }
    stored = frame_detail.several(connection, [frame for frame in changed if frame not in present]).values()
    given = [
        *_new(connection, stored, changed, None),
        *(
            present[frame]._replace(label=label, alert_id=None, marked_at=time.time())
            for frame, label in changed.items()
            if frame in present
        ),
    ]
    marks.put(connection, given)
    removed = marks.remove(connection, [frame for frame, label in labels.items() if label is None])
    lacking = any(each.label == "fine" and _needs_look(each) and not each.example for each in given)
    expired = sorted(changed.keys() - {each.frame_id for each in given})
    return Marked(len(given) + removed, expired, _NO_LOOK if lacking else None)


def mark_alert(connection: sa.Connection, prefix: str, label: Label | None) -> Marked:
    """Marks the frames that show it, but for those that have a mark of their own."""
    lock(connection, "rules")
    lock(connection, "marks")
    alert = alert_frames.named(connection, prefix).alert
    alert_id = alert.id
    earlier = [mark.frame_id for mark, _ in marks.listing(connection, alert_id=alert_id)]
    if label is None:
        return Marked(marks.remove(connection, earlier))
    if alert.kind in ("silent", "rejects", "disk"):
        raise BaselineError(f"a {alert.kind} alert is not about what frames show, so it cannot be marked")
    frames = alert_frames.of(connection, alert)
    present = marks.of_frames(connection, [*earlier, *(each.seen.frame_id for each in frames)])
    new = [each for each in frames if each.seen.frame_id not in present]
    given = [
        *_new(connection, new, {each.seen.frame_id: label for each in new}, alert_id),
        *(
            mark._replace(label=label, alert_id=alert_id, marked_at=time.time())
            for mark in present.values()
            if mark.alert_id or mark.label == label
        ),
    ]
    if not given:
        cause = "each have a mark of their own" if frames else "have expired"
        raise BaselineError(f"the frames of alert {alert_id} {cause}, so it cannot be marked")
    marks.put(connection, given)
    if label == "odd" or alert.kind == "top_k":
        return Marked(len(given))
    caveat = _caveat(connection, given)
    if not caveat and alert.state == "firing":
        _end(connection, alert, given[0].source_id)
    return Marked(len(given), caveat=caveat)


def traits(mark: Mark) -> Traits:
    """Of a frame that was scored."""
    return Traits(mark.channels, mark.width or 0, mark.height or 0, mark.digest or 0, mark.code)


def _new(
    connection: sa.Connection,
    frames: Iterable[StoredFrame],
    labels: Mapping[int, Label],
    alert_id: str | None,
) -> Iterator[Mark]:
    by_source, now = defaultdict(list), time.time()
    for stored in frames:
        by_source[stored.source_id].append(stored.seen)
    for source_id, own in by_source.items():
        times = marks.example_times(connection, source_id)
        kept = [each.seen for each in frame_detail.several(connection, times).values()]
        for seen in own:
            frame, score = seen.frame_id, seen.score
            channels = dict(read(score, None) if score else seen.channels)
            mark = Mark(frame, source_id, seen.event_time, labels[frame], alert_id, now, None, channels)
            if score:
                shown = {
                    name: getattr(score, name) for name in ("baseline", "width", "height", "digest", "code")
                }
                mark = mark._replace(**shown)
            # An alert's frames include those that left a look.
            if frame not in times and not alert_id and _needs_look(mark):
                frame = _nearest(seen, kept) or frame
            yield mark._replace(example=marks.example(connection, frame) if frame in times else None)


def _needs_look(mark: Mark) -> bool:
    return is_suspect(mark.channels, mark.channels.get("surprise", 0.0))


def _nearest(frame: Observation, kept: Sequence[Observation]) -> int | None:
    """Only some of a fault's frames leave a look."""
    gaps = {
        each.frame_id: gap
        for each in kept
        if (gap := abs(each.event_time - frame.event_time)) <= LONGEST_SPACING_SECONDS
        and cause_of(each.channels) == cause_of(frame.channels)
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def _caveat(connection: sa.Connection, given: Sequence[Mark]) -> str | None:
    if any(each.example or each.channels.get("frozen") for each in given):
        return None
    baseline = given[0].baseline
    reference = Reference.model_validate(baselines.reference_in(connection, baseline)) if baseline else None
    if not (reference and reference.independent):
        return _NO_LOOK
    frames = [traits(each) for each in given if each.baseline == baseline]
    mostly_copies = 2 * len({each.digest for each in frames}) <= len(frames)
    return None if mostly_copies or gathered(frames, Space(reference)).any() else _NOTHING_SHARED


def _end(connection: sa.Connection, alert: Alert, source_id: int) -> None:
    """Its rules start afresh. Their evidence would take hundreds of frames to fade, and hide a real fault meanwhile."""
    for row in rule_states.load(connection, [source_id]).values():
        state = saved.load(row["state"])
        own = {name for each in state.incidents if each.alert.id == alert.id for name, _ in each.members}
        others = {name for each in state.incidents if each.alert.id != alert.id for name, _ in each.members}
        state.checks = {
            key: check for key, check in state.checks.items() if key.partition(":")[2] not in own - others
        }
        rule_states.save(connection, [row | {"state": saved.SAVED.dump_json(state)}], [])
