"""Cases from an agent's database: around an alert, or of any two windows of a source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil

from oddframe.errors import InputError
from oddframe.records import Alert, Observation
from oddframe.reports.changes.case import MOST_FRAMES, SAMPLED, Case, Scored, Window
from oddframe.reports.changes.measures import behind
from oddframe.reports.changes.onset import LIKELY_CHANGED, SURELY_EARLIER, extent
from oddframe.rules.limits import Limits
from oddframe.store import alerts, picture_search, sources, windows
from oddframe.store.database import Database
from oddframe.store.windows import Place, Span
from oddframe.text import iso

NOT_ABOUT_PICTURES = ("silent", "rejects", "top_k", "disk")
_BEFORE_ALERT, _AFTER_ALERT = 800, 600
"""Frames on each side of the one that fired."""
_CREPT = "No frame marks its beginning, so the frames before are the earliest since the last alert."
_NO_DIFFERENT = (
    "The stored frames from before the alert are no different. The change is older than they are, "
    "or this source has never been like its baseline."
)
_FEWEST_CLEAN = 100
"""With fewer others than this, "before" keeps the frames of earlier alerts and those that the baseline learnt from."""
_MOST_PICTURES = 300
"""Of a window."""
_END_OF_TIME = 2.0**33


def around_alert(db: Database, alert_id: str, limits_of: Callable[[str], Limits]) -> Case:
    """From where the change seems to have begun, which is before the alert fired, against the frames up to there."""
    with db.read() as connection:
        if (stored := alerts.get(connection, alert_id)) is None:
            raise InputError(f"there is no alert {alert_id!r}; `oddframe alerts` lists them")
        alert = stored.alert
        if alert.kind in NOT_ABOUT_PICTURES or alert.source is None:
            raise InputError(f"a `{alert.kind}` alert is not about a change in the pictures")
        source = sources.named(connection, alert.source).id
        fired = Place(alert.started_at, (alert.fired_frame or 0) + 1)
        end = Place(alert.resolved_at or _END_OF_TIME, (alert.resolved_frame or 0) + 1)
        earlier = windows.last(connection, Span(source, Place(0), fired), _BEFORE_ALERT)
        later = windows.first(connection, Span(source, fired, end), _AFTER_ALERT)
        listed = alerts.listing(connection, source=alert.source, until=alert.started_at, limit=100)
    if len(earlier) < 2:
        raise InputError("no frame from before this alert is stored, so there is nothing to compare with")
    limits = limits_of(_scored(earlier[-1]).score.baseline)
    measures = behind(alert, camera=not limits.reference.independent)
    faults = [each.alert for each in listed if each.alert.kind not in NOT_ABOUT_PICTURES]
    faults = [each for each in faults if (each.resolved_at or _END_OF_TIME) < alert.started_at]
    earlier = _unseen(_calm(earlier[:-LIKELY_CHANGED], faults)) + earlier[-LIKELY_CHANGED:]
    frames, at = earlier + later, len(earlier) - 1
    first, last, sudden = extent(list(map(_scored, frames)), at, measures, limits.reference.independent)
    # An alert resolves only after a quiet spell, which would water the figures down.
    if whole := sudden and alert.resolved_at and len(later) < _AFTER_ALERT:
        end = _place(frames[last], past=True)
    notes = [f"The figures end {_AFTER_ALERT} frames after the alert fired."] * (len(later) == _AFTER_ALERT)
    before = frames[:first]
    if alert.kind == "drift" and not sudden:
        first = max(at - SURELY_EARLIER, at // 2, 1)
        since = max((each.resolved_at or 0 for each in faults), default=0)
        with db.read() as connection:
            oldest = windows.first(connection, Span(source, Place(since), _place(frames[0])), _BEFORE_ALERT)
        before, measures = (_unseen(oldest), measures) if oldest else (frames[:first], ())
        notes.append(_CREPT if oldest else _NO_DIFFERENT)
    after = frames[first : last + 1 if whole else None]
    with db.read() as connection:
        old = windows.pictured(connection, Span(source, Place(0), _place(before[-1], past=True)))
        new = windows.pictured(connection, Span(source, _place(after[0]), end))
        shown = [windows.numbered(connection, ids) for ids in (old[-_MOST_PICTURES:], new[:_MOST_PICTURES])]
    return Case(
        f"{alert.source}: {alert.reason}",
        _window(before, _calm(shown[0], faults)),
        _window(after, shown[1]),
        limits,
        *_pictures(db),
        evidence=alert.evidence,
        fired=measures,
        fired_at=at - first,
        notes=notes,
    )


def of_windows(
    db: Database,
    source: str,
    before: tuple[float, float],
    after: tuple[float, float],
    limits_of: Callable[[str], Limits],
) -> Case:
    """Each window is from its first time up to, but without, its second."""
    sides, notes = [], []
    with db.read() as connection:
        source_id = sources.named(connection, source).id
        for name, (since, until) in (("before", before), ("after", after)):
            span = Span(source_id, Place(since), Place(until))
            rows, sampled = windows.spread(connection, span, MOST_FRAMES)
            if not rows:
                raise InputError(
                    f"{source} has no scored frame from {iso(since)} to {iso(until)}; choose another --{name}"
                )
            ids = windows.pictured(connection, span)
            sides.append((rows, windows.numbered(connection, ids[:: ceil(len(ids) / _MOST_PICTURES) or 1])))
            notes += [SAMPLED.format(name)] * sampled
    earlier, later = (_window(*side) for side in sides)
    limits = limits_of(later.frames[-1].score.baseline)
    return Case(source, earlier, later, limits, *_pictures(db), notes=notes)


def _place(frame: Observation, *, past: bool = False) -> Place:
    return Place(frame.event_time, frame.frame_id + past)


def _calm(frames: list[Observation], faults: Sequence[Alert]) -> list[Observation]:
    spans = [(each.started_at, each.resolved_at or _END_OF_TIME) for each in faults]
    return _if_enough(
        [f for f in frames if not any(start <= f.event_time <= end for start, end in spans)], frames
    )


def _unseen(frames: list[Observation]) -> list[Observation]:
    return _if_enough([frame for frame in frames if not frame.collected], frames)


def _if_enough(some: list[Observation], every: list[Observation]) -> list[Observation]:
    return some if len(some) >= min(_FEWEST_CLEAN, len(every) / 4) else every


def _scored(seen: Observation) -> Scored:
    assert seen.score
    return Scored(
        seen.frame_id, f"frame {seen.frame_id}", seen.score, seen.event_time, seen.meta, seen.collected
    )


def _window(rows: Sequence[Observation], pictured: Sequence[Observation]) -> Window:
    return Window(list(map(_scored, rows)), list(map(_scored, pictured)))


def _pictures(db: Database) -> tuple[Callable[[Scored], bytes | None], Callable[[Scored], bytes | None]]:
    def content(frame: Scored) -> tuple[bytes | None, bytes | None]:
        # Retention may have taken it since it was listed.
        with db.read() as connection, suppress(InputError):
            return picture_search.content(connection, frame.key)
        return None, None

    return lambda frame: content(frame)[0], lambda frame: content(frame)[1]
