"""Which frames an alert is about. It names only its worst few, and a drift shows in a share of the traffic."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import TypeVar

import sqlalchemy as sa

from oddframe.detectors.camera.causes import FAULTY, words
from oddframe.detectors.fine.groups import Space, Traits, gathered
from oddframe.detectors.fine.spells import is_suspect
from oddframe.detectors.reference import Reference
from oddframe.errors import InputError
from oddframe.pace import FEWEST_FRAMES
from oddframe.records import Alert, Observation
from oddframe.rules.episodes import odd_above
from oddframe.rules.population import WINDOW
from oddframe.store import alerts, baselines, frame_detail, marks, sources, windows
from oddframe.store.alerts import StoredAlert
from oddframe.store.frame_detail import StoredFrame
from oddframe.store.windows import Span

_T = TypeVar("_T")
MOST_FRAMES = 200
_ENDS = 500
"""Of a long alert, so many frames are searched at either end."""
_COPIES = 3
"""From so many on, a picture's copies are part of an alert."""


def named(connection: sa.Connection, prefix: str) -> StoredAlert:
    """By its id, or the beginning of that."""
    if stored := alerts.get(connection, prefix):
        return stored
    found = [each for each in alerts.listing(connection) if prefix and each.alert.id.startswith(prefix)]
    if len(found) != 1:
        which = "several alerts have" if found else "no alert has"
        raise InputError(f"{which} an id that begins {prefix!r}; `oddframe alerts` lists them")
    return found[0]


def of(connection: sa.Connection, alert: Alert) -> list[StoredFrame]:
    """Those that still have a row, the oddest first: its worst, and up to MOST_FRAMES from all through it."""
    ids = [each.frame_id for each in alert.frames]
    if alert.source is not None and alert.kind not in ("top_k", "silent"):
        source_id = sources.named(connection, alert.source).id
        with_example = marks.example_times(connection, source_id)
        found = _showing(connection, alert, *_searched(connection, alert, source_id, with_example))
        ids += [each.frame_id for each in found if each.frame_id in with_example]
        ids += [each.frame_id for each in _spread(found, max(MOST_FRAMES - len(ids), 2))]
    frames = frame_detail.several(connection, ids).values()
    return sorted(frames, key=lambda each: (-_surprise(each.seen), each.seen.frame_id))


def _searched(
    connection: sa.Connection, alert: Alert, source_id: int, with_example: dict[int, float]
) -> tuple[list[Observation], list[Observation]]:
    """The frames up to its firing, which raised it, and those since. Both are in event time."""
    fired, end = alert.started_at, alert.resolved_at
    earlier = alerts.listing(connection, state="resolved", source=alert.source, until=fired, limit=10)
    ends = (each.alert.resolved_at or 0 for each in earlier if each.alert.kind not in ("top_k", "silent"))
    since = max((at for at in ends if at < fired), default=None)
    before = windows.last(connection, Span.between(source_id, since, fired), WINDOW, scored=False)
    middle = [frame for frame, at in with_example.items() if fired < at <= (end or at)]
    span = Span.between(source_id, fired, end)
    during = [
        *windows.first(connection, span, _ENDS, scored=False),
        *windows.last(connection, span, _ENDS, scored=False),
        *(each.seen for each in frame_detail.several(connection, middle).values()),
    ]
    later = {each.frame_id: each for each in during if each.event_time > fired}
    return before, sorted(later.values(), key=lambda each: (each.event_time, each.frame_id))


def _showing(
    connection: sa.Connection, alert: Alert, before: list[Observation], during: list[Observation]
) -> list[Observation]:
    if alert.kind == "rejects":
        return [each for each in before + during if each.status == "rejected"]
    baseline = next((each.score.baseline for each in reversed(before) if each.score), None)
    reference = Reference.model_validate(baselines.reference_in(connection, baseline)) if baseline else None
    if not (reference and reference.independent):
        return _faulty(alert, before, during)
    # The other rules fire on the first few odd frames.
    frames = (before if alert.kind == "drift" else before[-1:]) + during
    scored = [
        (each, Traits.of(each.score))
        for each in frames
        if each.score
        and each.score.baseline == baseline
        and not each.collected
        and "fine" not in each.channels
    ]
    if not scored:
        return []
    traits = [each for _, each in scored]
    copies = Counter(each.digest for each in traits)
    worst = {each.frame_id for each in alert.frames}
    known = [place for place, (frame, _) in enumerate(scored) if frame.frame_id in worst]
    crowd = alert.kind == "drift" and alert.reason != "duplicates"
    together = gathered(traits, Space(reference), known) & crowd
    shown = (
        member or copies[each.digest] >= _COPIES or each.channels["surprise"] > odd_above(reference)
        for member, each in zip(together, traits, strict=True)
    )
    return [frame for frame, _ in compress(scored, shown)]


def _faulty(alert: Alert, before: list[Observation], during: list[Observation]) -> list[Observation]:
    """A camera's. Another fault that came and went meanwhile is not this alert's."""
    found, healthy = [each for each in during if _reason(each)], 0
    for frame in reversed(before):
        healthy = 0 if _reason(frame) else healthy + 1
        if healthy > FEWEST_FRAMES:
            break
        found[:0] = [] if healthy else [frame]
    return [each for each in found if _reason(each) == alert.reason] or found


def _reason(frame: Observation) -> str | None:
    if frame.channels.get("frozen", 0) > 0:
        return "frozen"
    if frame.channels.get("fault", 0) >= FAULTY:
        return words(frame.channels)[0]
    return "surprising" if is_suspect(frame.channels, _surprise(frame)) else None


def _surprise(frame: Observation) -> float:
    return frame.score.surprise if frame.score else 0.0


def _spread(items: Sequence[_T], most: int) -> Sequence[_T]:
    """With the first and the last."""
    if len(items) <= most:
        return items
    return [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]
