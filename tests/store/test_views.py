"""What users read in plain SQL."""

import dataclasses
import random
import struct
from datetime import UTC, datetime

import pytest

from benchmarks.storage import written
from oddframe.detectors.channels import CHANNELS, LARGEST, pack, unpack
from oddframe.store import tables
from tests.support.agents import query
from tests.support.rows import scored, source_ids, store

# Is the new version of the app sending blurred pictures?
BY_VERSION = """
SELECT meta ->> 'app.version' AS version, count(*) AS frames, avg(value) AS sharpness,
    count(*) FILTER (WHERE reason = 'blurred') AS blurred
FROM frame_channels WHERE channel = 'sharpness'
GROUP BY 1 ORDER BY 1
"""


def measured(outcome, reason=None, **channels):
    return dataclasses.replace(
        outcome, score=dataclasses.replace(outcome.score, channels=channels), reason=reason
    )


def test_channels_and_reasons_can_be_grouped_by_a_field(db):
    (form,) = source_ids(db, "form")
    uploads = [("4.1", 0.25, "looks normal"), ("4.2", -2.0, "blurred"), ("4.2", -1.0, "looks normal")]
    store(
        db,
        [
            measured(
                scored(form, 1.0, 1.0, meta={"app.version": version}), reason, sharpness=sharpness, noise=3.0
            )
            for version, sharpness, reason in uploads
        ],
    )
    # SQLite takes a dot for a step in a path, unless the name is quoted.
    sql = BY_VERSION.replace("app.version", '$."app.version"') if db.url.startswith("sqlite") else BY_VERSION
    assert query(db, sql) == [("4.1", 1, 0.25, 0), ("4.2", 2, -1.5, 1)]
    assert query(db, "SELECT reason FROM frame_scores ORDER BY frame") == [each[2:] for each in uploads]


def test_sql_reads_each_channel_exactly_as_the_rules_do(db):
    rng, (cam,) = random.Random(0), source_ids(db, "cam")
    stored = [name for name, channel in CHANNELS.items() if channel.slot is not None]
    halves = [value for value in struct.unpack("<2000e", rng.randbytes(4000)) if abs(value) <= LARGEST]
    halves += [0.0, -0.0, 2.0**-24, 2.0**-14, LARGEST, -1e9] * 20
    outcomes = [
        measured(
            scored(cam, 1.0, 1.0),
            **{name: rng.choice(halves) for name in rng.sample(stored, n % len(stored))},
        )
        for n in range(100)
    ]
    expected = {
        (frame, name): value
        for frame, each in store(db, outcomes).items()
        for name, value in unpack(pack({}, each.score)).items()
    }
    assert {
        row[:2]: row[2] for row in query(db, "SELECT frame, channel, value FROM frame_channels")
    } == expected


@pytest.mark.parametrize("time", [1_800_000_000.000001, 1_800_000_000.999999, 0.0, -0.25])
def test_the_views_give_times_in_utc_to_the_microsecond(db, time):
    (cam,) = source_ids(db, "cam")
    store(db, [scored(cam, time, 1.0)], now=time)
    alert = dict.fromkeys(("id", "rule", "kind", "first_rule", "evidence", "reason"), "drift")
    with db.write() as connection:
        connection.execute(
            tables.alerts.insert(),
            alert | {"started_at": time, "frames": [], "also": [], "notified": [], "held": False},
        )
    (times,) = query(
        db, "SELECT event_time, stored_at, started_at, resolved_at FROM frame_scores, alert_history"
    )
    moment = datetime.fromtimestamp(time, UTC)
    shown = moment.strftime("%Y-%m-%d %H:%M:%S.%f") if db.url.startswith("sqlite") else moment
    assert times == (shown, shown, shown, None)


@pytest.mark.parametrize(("folder", "most"), [(False, 350), (True, 500)])
def test_a_cameras_frame_keeps_to_its_bytes(tmp_path, folder, most):
    assert 200 < written(f"sqlite:///{tmp_path}/oddframe.db", 4000, folder=folder) <= most
