"""Cases from an agent's database: around an alert, or of any two windows of a source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil

from oddframe.errors import InputError
from oddframe.records import Alert, Observation
from oddframe.reports.changes.case import Case, Scored, Window
from oddframe.reports.changes.likeness import Looks
from oddframe.reports.changes.measures import behind, measure
from oddframe.reports.changes.shifts import shifts
from oddframe.rules.limits import Limits
from oddframe.store import alerts, picture_search, sources, windows
from oddframe.store.database import Database
from oddframe.store.windows import Place, Span
from oddframe.text import iso

NOT_ABOUT_PICTURES = ("silent", "rejects", "top_k", "disk")
_BEFORE_ALERT, _AFTER_ALERT = 800, 600
"""Frames on each side of the one that fired."""
_SURELY_EARLIER, _LIKELY_CHANGED = 200, 48
"""Frames back from the one that fired, for a first guess at what the change is."""
_FEWEST_CLEAN = 100
"""With fewer frames than this, "before" keeps those of earlier alerts and those that the baseline learnt from."""
_MOST_FRAMES, _MOST_PICTURES = 10_000, 300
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
        others = alerts.listing(connection, source=alert.source, until=alert.started_at, limit=100)
    if len(earlier) < 2:
        raise InputError("no frame from before this alert is stored, so there is nothing to compare with")
    limits = limits_of(_scored(earlier[-1]).score.baseline)
    measures = behind(alert, camera=not limits.reference.independent)
    faults = [each.alert for each in others if each.alert.id != alert.id]
    earlier = _clean(earlier[:-_LIKELY_CHANGED], faults) + earlier[-_LIKELY_CHANGED:]
    onset = _onset(earlier, later, measures, limits)
    before, after = earlier[:onset], earlier[onset:] + later
    start = Place(after[0].event_time, after[0].frame_id)
    with db.read() as connection:
        shown_before = windows.pictured(connection, Span(source, Place(0), start))[-_MOST_PICTURES:]
        shown_after = windows.pictured(connection, Span(source, start, end))[:_MOST_PICTURES]
        shown = (
            _clean(windows.numbered(connection, shown_before), faults),
            windows.numbered(connection, shown_after),
        )
    cut = (
        [f"The figures end {_AFTER_ALERT} frames after the alert fired."]
        if len(later) == _AFTER_ALERT
        else []
    )
    return Case(
        f"{alert.source}: {alert.reason}",
        _window(before, shown[0]),
        _window(after, shown[1]),
        limits,
        *_pictures(db),
        evidence=alert.evidence,
        fired=measures,
        fired_at=len(earlier) - 1 - onset,
        notes=cut + _doubts(before, after),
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
            rows, sampled = windows.spread(connection, span, _MOST_FRAMES)
            if not rows:
                raise InputError(
                    f"{source} has no scored frame from {iso(since)} to {iso(until)}; choose another --{name}"
                )
            ids = windows.pictured(connection, span)
            sides.append((rows, windows.numbered(connection, ids[:: ceil(len(ids) / _MOST_PICTURES) or 1])))
            notes += [f"The frames {name} are a sample from all over their window."] * sampled
    earlier, later = (_window(*side) for side in sides)
    limits = limits_of(later.frames[-1].score.baseline)
    return Case(
        source, earlier, later, limits, *_pictures(db), notes=notes + _doubts(sides[0][0], sides[1][0])
    )


def _onset(
    earlier: Sequence[Observation], later: Sequence[Observation], fired: Sequence[str], limits: Limits
) -> int:
    frames, count = [_scored(row) for row in (*earlier, *later[:_SURELY_EARLIER])], len(earlier)
    cut = max(count - _SURELY_EARLIER, count // 2)
    looks, before = Looks([frame.score for frame in frames]), slice(0, cut)
    independent = limits.reference.independent
    values = measure(frames, looks, before, slice(cut, len(frames)), independent=independent)
    lead = shifts(values, before, slice(max(count - _LIKELY_CHANGED, cut), len(frames)), fired)[0]
    return max(lead.onset(count - 1), 1)


def _clean(rows: list[Observation], faults: Sequence[Alert]) -> list[Observation]:
    spans = [(each.started_at, each.resolved_at) for each in faults if each.kind not in NOT_ABOUT_PICTURES]
    calm = [row for row in rows if not any(end and start <= row.event_time <= end for start, end in spans)]
    unseen = [row for row in calm if not row.collected]
    return next((each for each in (unseen, calm) if len(each) >= min(_FEWEST_CLEAN, len(rows) / 4)), rows)


def _doubts(before: Sequence[Observation], after: Sequence[Observation]) -> list[str]:
    doubts, rows = [], [*before, *after]
    if learnt := sum(row.collected for row in rows):
        doubts.append(
            f"The baseline was learnt from {learnt:,} of these frames, which lowers their surprise."
        )
    if len({_scored(row).score.baseline for row in rows}) > 1:
        doubts.append(
            "More than one baseline scored these frames, and each frame is measured against its own."
        )
    return doubts


def _scored(seen: Observation) -> Scored:
    assert seen.score
    return Scored(seen.frame_id, f"frame {seen.frame_id}", seen.score, seen.event_time, seen.meta)


def _window(rows: Sequence[Observation], pictured: Sequence[Observation]) -> Window:
    return Window(list(map(_scored, rows)), list(map(_scored, pictured)))


def _pictures(db: Database) -> tuple[Callable[[Scored], bytes | None], Callable[[Scored], bytes | None]]:
    def content(frame: Scored) -> tuple[bytes | None, bytes | None]:
        # Retention may have taken it since it was listed.
        with db.read() as connection, suppress(InputError):
            return picture_search.content(connection, frame.key)
        return None, None

    return lambda frame: content(frame)[0], lambda frame: content(frame)[1]
