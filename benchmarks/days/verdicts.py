"""Holds an agent's alerts against what is known of a stream."""

from dataclasses import dataclass

from benchmarks.days.drawings import KINDS
from benchmarks.days.streams import RUN_FRAMES, Stream

WITHIN_FRAMES = 5
GRACE_FRAMES = 2
"""An alert this soon after a fault's end is late, but not false."""
DAYS_PER_FALSE_ALERT = 30


@dataclass(frozen=True)
class Verdict:
    """On one planted fault."""

    stream: Stream
    start: int
    kind: str
    drawing: str
    night: bool
    reason: str | None
    """Of the first alert that fired in time."""
    masked: bool
    """It was missed while an earlier alert was still firing."""

    @property
    def right(self):
        return self.reason in KINDS[self.kind].reasons


def planted(stream, result):
    verdicts = []
    for fault in stream.planted:
        start, alerts = fault["start"], result["alerts"]
        reason = next((a["reason"] for a in alerts if 0 <= a["fired"] - start < WITHIN_FRAMES), None)
        masked = not reason and any(a["fired"] < start <= a["resolved"] for a in alerts)
        verdicts.append(Verdict(stream, **fault, reason=reason, masked=masked))
    return verdicts


def false_alerts(stream, result):
    return [
        alert
        for alert in result["alerts"]
        if stream.camera.is_clean(stream.times[alert["fired"]])
        and not stream.fault_at(alert["fired"], after=GRACE_FRAMES)
    ]


def real_fault_alerts(stream, result, start, end):
    """Those that fire during a labelled fault or just after, or are still firing from its unlabelled approach."""
    first, last = stream.index(start), stream.index(end)
    false = false_alerts(stream, result)
    return [
        alert
        for alert in result["alerts"]
        if first <= alert["fired"] < max(last + 1, first + RUN_FRAMES)
        or (alert["fired"] < first <= alert["resolved"] and alert not in false)
    ]
