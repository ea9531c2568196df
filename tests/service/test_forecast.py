"""Weeks of traffic against a disk, one measurement at a time. Times are days since a Monday's start."""

import pytest

from oddframe.config.settings import Settings
from oddframe.service import forecast
from oddframe.service.forecast import DAY, PARTS, PERIODS, History, Outlook
from oddframe.store.usage import Usage

GB, FRAME_BYTES, TICK = 1e9, 500, 600
FLEET = 400
"""Frames a second, which is 17 GB a day."""


def warned(rate, disk, days, backlog_days=0, **retention):
    """The days of a threat, and that at which the disk was full. A backlog is read at 20 times its pace."""
    settings, history, threats = Settings(retention=retention), History(), []
    made, stored, lead = [0], [0], backlog_days * DAY // TICK
    for tick in range(lead + days * DAY // TICK):
        made.append(made[-1] + round(TICK * rate((tick - lead) * TICK / DAY)))
    for tick in range(1, days * DAY // TICK):
        now, read = tick * TICK, min(20 * tick, lead + tick)
        stored.append(made[read])
        frames = stored[-1] - stored[max(tick - int(settings.retention.frames // TICK), 0)]
        size = min(frames * FRAME_BYTES, settings.retention.max_size or 1e18)
        if size > disk:
            return threats, now / DAY
        usage = Usage(int(size), frames, FRAME_BYTES, stored[-1], 0, None)
        arrivals = {}
        for period in PERIODS[1:]:
            starts = range(read - PARTS * (width := period // TICK), read, width)
            arrivals[period] = [made[at + width] - made[at] for at in starts if at >= 0]
        history.note(usage, now)
        paces = history.paces(arrivals)
        history.threat = Outlook(usage, settings, now).threat(paces, disk - size, history.threat)
        if history.threat:
            threats.append(now / DAY)
    return threats, None


def steady(day):
    return FLEET


def shifts(day):
    return FLEET if day % 7 < 5 and 8 <= day % 1 * 24 < 17 else 0


@pytest.mark.parametrize(
    ("rate", "disk", "least", "most"),
    [
        (steady, 5 * GB, 0.15, 0.3),
        (steady, 30 * GB, 0.8, 1.8),
        (steady, 100 * GB, 3, 6),
        (steady, 300 * GB, 6.9, 7.1),
        (shifts, 80 * GB, 4, 11),
        (lambda day: FLEET * (0.1 if day < 10 else 1), 100 * GB, 3, 5),
    ],
)
def test_a_disk_that_fills_gets_one_unbroken_warning_in_good_time(rate, disk, least, most):
    threats, full = warned(rate, disk, 25)
    assert least <= full - threats[0] <= most
    assert len(threats) == round((full - threats[0]) * DAY / TICK)


@pytest.mark.parametrize(
    ("rate", "disk", "retention"),
    [
        (steady, 180 * GB, {"frames": "10d"}),
        (steady, 55 * GB, {"max_size": "50GB"}),
        (shifts, 60 * GB, {"frames": "10d"}),
        (shifts, 30 * GB, {"frames": "2d"}),
    ],
)
def test_a_database_that_fits_under_retention_never_alerts(rate, disk, retention):
    assert warned(rate, disk, 25, **retention) == ([], None)


def test_a_backlog_counts_at_the_pace_at_which_it_was_made():
    threats, _ = warned(steady, 400 * GB, 5, backlog_days=7)
    assert threats == []


def test_a_burst_is_not_taken_for_the_pace():
    assert warned(lambda day: 5000 if 3 < day < 3.02 else 10, 20 * GB, 10) == ([], None)


def test_a_threat_ends_at_once_when_room_is_made_or_a_cap_is_set():
    usage, pace = Usage(10**9, 2 * 10**6, FRAME_BYTES, 0, 0, None), forecast.Pace(3600, FLEET, 2e5)
    outlook = Outlook(usage, Settings(), 0)
    threat = outlook.threat([pace], 10 * GB, None)
    assert outlook.threat([], 10 * GB, threat) == threat is not None
    assert outlook.threat([pace], 100 * GB, threat) is None
    capped = Outlook(usage, Settings(retention={"max_size": "5GB"}), 0)
    assert capped.threat([pace], 10 * GB, threat) is None
