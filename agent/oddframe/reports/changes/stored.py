"""Cases from an agent's database: around an alert, or of any two windows of a source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil

import sqlalchemy as sa

from oddframe.baselines import alert_frames
from oddframe.errors import InputError
from oddframe.records import Alert, Observation
from oddframe.reports.changes.case import MOST_FRAMES, SAMPLED, Case, Scored, Window
from oddframe.reports.changes.measures import behind
from oddframe.reports.changes.onset import LIKELY_CHANGED, SURELY_EARLIER, extent
from oddframe.rules.limits import Limits
from oddframe.rules.metadata import flat, having
from oddframe.store import alerts, picture_search, sources, windows
from oddframe.store.database import Database
from oddframe.store.windows import Place, Span
from oddframe.text import iso

NOT_ABOUT_PICTURES = ("silent", "rejects", "top_k", "disk")
_BEFORE_ALERT, _AFTER_ALERT = 800, 600
"""Frames on each side of the one that fired."""
_CREPT = "No frame marks its beginning, so the frames before are the earliest since the last alert."
_NO_BEGINNING = (
    "No frame marks its beginning. The change may be slight, or older than the stored frames, "
    "as when a source has never been like its baseline."
)
_FEWEST_CLEAN = 100
"""With fewer others than this, "before" keeps the frames of earlier alerts and those that the baseline learnt from."""
_MOST_PICTURES = 300
"""Of a window."""
_MOST_FAULTS = 100

_Segment = tuple[str, str] | None


def around_alert(db: Database, alert_id: str, limits_of: Callable[[str], Limits]) -> Case:
    """From where the change seems to have begun, which is before the alert fired, against the frames up to there."""
    with db.read() as connection:
        alert = alert_frames.named(connection, alert_id).alert
        if alert.kind in NOT_ABOUT_PICTURES or alert.source is None:
            raise InputError(f"a `{alert.kind}` alert is not about a change in the pictures")
        source, faults = sources.named(connection, alert.source).id, _earlier_faults(connection, alert)
        fired = Place(alert.started_at, (alert.fired_frame or 0) + 1)
        end = Place(alert.resolved_at or windows.END_OF_TIME, (alert.resolved_frame or 0) + 1)
        earlier = windows.last(connection, Span(source, Place(0), fired), _BEFORE_ALERT)
        later = windows.first(connection, Span(source, fired, end), _AFTER_ALERT)
    if len(earlier) < 2:
        raise InputError(
            "no scored frame from before this alert is stored, so there is nothing to compare with"
        )
    limits, segment = limits_of(_scored(earlier[-1]).score.baseline), _segment(alert, earlier[-1])
    measures, cut_short = behind(alert, camera=not limits.reference.independent), len(later) == _AFTER_ALERT
    notes = [f"The figures end {_AFTER_ALERT} frames after the alert fired."] * cut_short

    clean = _unseen(_calm(earlier[:-LIKELY_CHANGED], faults))
    frames = _narrowed(clean + earlier[-LIKELY_CHANGED:] + later, segment)
    at = frames.index(earlier[-1])
    first, last, sudden = extent(list(map(_scored, frames)), at, measures, limits.reference.independent)
    oldest: list[Observation] = []
    if sudden and alert.resolved_at and not cut_short:
        # An alert resolves only after a quiet spell, which would water the figures down.
        frames, end = frames[: last + 1], _place(frames[last], past=True)
    elif not sudden and alert.kind == "drift":
        first, since = max(at - SURELY_EARLIER, at // 2, 1), max((each[1] for each in faults), default=0)
        with db.read() as connection:
            oldest = windows.first(connection, Span(source, Place(since), _place(frames[0])), _BEFORE_ALERT)
        notes.append(_CREPT if oldest else _NO_BEGINNING)
    before, after = _unseen(oldest) or frames[:first], _within(frames[first:], segment)

    with db.read() as connection:
        old = windows.pictured(connection, Span(source, Place(0), _place(before[-1], past=True)))
        new = windows.pictured(connection, Span(source, _place(after[0]), end))
        shown = [windows.numbered(connection, ids) for ids in (old[-_MOST_PICTURES:], new[:_MOST_PICTURES])]
    return Case(
        f"{alert.source}: {alert.reason}",
        _window(before, _calm(shown[0], faults)),
        _window(after, _within(shown[1], segment)),
        limits,
        *_pictures(db),
        evidence=alert.evidence,
        fired=measures,
        fired_at=after.index(earlier[-1]),
        subject=f"frames with {having(*segment)}" if segment else "frames",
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


def _segment(alert: Alert, fired: Observation) -> _Segment:
    """The field and value that the alert says its fault is confined to. The frame that fired has them."""
    said = alert.evidence.startswith
    return next(
        (each for each in flat(fired.meta).items() if said(f"Frames with {having(*each)} have ")), None
    )


def _within(frames: list[Observation], segment: _Segment) -> list[Observation]:
    return [frame for frame in frames if segment is None or segment in flat(frame.meta).items()]


def _narrowed(frames: list[Observation], segment: _Segment) -> list[Observation]:
    """Without the others, among which its fault is lost. A new segment is compared with what came before it."""
    start = max(frames.index(_within(frames, segment)[0]), 1)
    return frames[:start] + _within(frames[start:], segment)


def _earlier_faults(connection: sa.Connection, alert: Alert) -> list[tuple[float, float]]:
    """When each of the source's alerts that had ended by then fired and resolved."""
    listed = alerts.listing(connection, source=alert.source, until=alert.started_at, limit=_MOST_FAULTS)
    return [
        (other.started_at, other.resolved_at)
        for other in (each.alert for each in listed)
        if other.kind not in NOT_ABOUT_PICTURES and other.resolved_at and other.resolved_at < alert.started_at
    ]


def _calm(frames: list[Observation], faults: Sequence[tuple[float, float]]) -> list[Observation]:
    calm = [frame for frame in frames if not any(start <= frame.event_time <= end for start, end in faults)]
    return _if_enough(calm, frames)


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
