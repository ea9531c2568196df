"""Measures the database, tells of its forecast, and raises an alert before its disk is full."""

from dataclasses import replace

import sqlalchemy as sa
import structlog

from oddframe.config.settings import Settings
from oddframe.notify.router import Router
from oddframe.records import Alert
from oddframe.rules.incidents import alert_id
from oddframe.service.forecast import DAY, PARTS, PERIODS, Arrivals, History, Outlook, Pace, lasting_rate
from oddframe.store import alerts, metadata, usage
from oddframe.store.database import Database, lock
from oddframe.store.usage import Report
from oddframe.text import amount, roughly

log = structlog.get_logger()

KIND = "disk"
FILLING, FULL = "filling up", "full"
_HISTORY = "disk history"
_ADVICE = "Set retention.max_size, shorten retention.frames, or make room on the disk."
_WORTH_LOGGING = 1.25
"""A forecast is logged again once it has changed by this factor."""


class DiskWatch:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._logged: Report | None = None

    def step(self, settings: Settings, now: float) -> None:
        disk = self._db.disk
        if disk:
            disk.release_if_full()
            disk.reserve()
        with self._db.read() as connection:
            outlook = Outlook(usage.measure(connection), settings, now)
            arrivals = {each: usage.arrivals(connection, each, PARTS, now) for each in PERIODS}
            room = disk.room(connection) if disk else None
        with self._db.write() as connection:
            pace = None
            if disk and room is not None:
                pace = _threatening_pace(connection, outlook, arrivals, room)
                _alert(connection, outlook, pace, room, disk.margin)
            report = _report(outlook, pace.rate if pace else lasting_rate(arrivals), room)
            metadata.put(connection, usage.REPORT, report._asdict())
        self._log(report, settings)

    def close(self) -> None:
        if self._db.disk:
            self._db.disk.release_if_plenty()

    def _log(self, report: Report, settings: Settings) -> None:
        if not report.final_size or not report.frames_a_second:
            return
        last = self._logged
        if last and last.final_size and bool(last.full_at) == bool(report.full_at):
            smaller, larger = sorted((last.final_size, report.final_size))
            if larger < _WORTH_LOGGING * smaller:
                return
        self._logged = report
        figures = {
            "size": amount(report.size),
            "final_size": amount(report.final_size),
            "frames_a_day": round(report.frames_a_second * DAY),
            "bytes_a_frame": report.frame_bytes,
            "retention": roughly(settings.retention.frames),
            **({} if report.room is None else {"room": amount(report.room)}),
        }
        if report.full_at:
            full_in = roughly(report.full_at - report.at)
            log.warning("the database will outgrow its disk", **figures, full_in=full_in, advice=_ADVICE)
        else:
            log.info("the database's forecast", **figures)


def _report(outlook: Outlook, rate: float | None, room: int | None) -> Report:
    now, measured = outlook.now, outlook.usage
    room = None if room is None else max(room, 0)
    if not rate or not measured.frame_bytes:
        return Report(now, measured.size, round(measured.frame_bytes), None, None, room, None)
    final_size, full_at = outlook.final_size(rate), None
    if room is not None and not outlook.fits(rate, room):
        # Pictures may fill it where frames alone would not. Both have stopped growing after `retention.frames`.
        growth = max(
            rate * measured.frame_bytes, (final_size - measured.size) / outlook.settings.retention.frames
        )
        full_at = now + room / growth
    return Report(now, measured.size, round(measured.frame_bytes), rate, final_size, room, full_at)


def _threatening_pace(
    connection: sa.Connection, outlook: Outlook, arrivals: Arrivals, room: int
) -> Pace | None:
    history = History.model_validate(metadata.get(connection, _HISTORY) or {})
    history.note(outlook.usage, outlook.now)
    history.threat = outlook.threat(history.paces(arrivals), room, history.threat)
    metadata.put(connection, _HISTORY, history.model_dump(mode="json"))
    return history.threat.pace if history.threat else None


def _alert(connection: sa.Connection, outlook: Outlook, pace: Pace | None, room: int, margin: int) -> None:
    """A full disk is an alert of its own, so that it is sent even to those who were warned days ago."""
    lock(connection, "rules")
    now = outlook.now
    firing = {
        each.alert.reason: each.alert
        for each in alerts.listing(connection, state="firing")
        if each.alert.kind == KIND
    }
    evidence = {}
    # Not only at zero, since retention makes a little room each minute even on a disk that is too small.
    if room < (margin if FULL in firing else margin / 2):
        evidence[FULL] = (
            f"The database's disk has room for {amount(max(room, 0))} more. "
            f"With none, frames are neither stored nor watched. {_ADVICE}"
        )
        if FILLING in firing:
            evidence[FILLING] = firing[FILLING].evidence
    elif pace:
        evidence[FILLING] = _filling(outlook, pace, room)
    changes = [replace(alert, resolved_at=now) for reason, alert in firing.items() if reason not in evidence]
    for reason, text in evidence.items():
        alert = firing.get(reason) or Alert(alert_id(KIND, reason, now), KIND, KIND, None, now, reason, text)
        changes.append(replace(alert, evidence=text))
    Router(connection, outlook.settings, (), now).record(changes)


def _filling(outlook: Outlook, pace: Pace, room: int) -> str:
    return (
        f"The database's disk will be full in about {roughly(room / pace.growth)}. It has room for {amount(room)} "
        f"more, and the database grows by {amount(pace.growth * DAY)} a day, "
        f"towards {amount(outlook.final_size(pace.rate))}. {_ADVICE}"
    )
