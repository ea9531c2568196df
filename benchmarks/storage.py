"""Bytes for each stored frame, and the time that it takes to upgrade a database from schema 0001.

Rows go through the agent's own writes, with the model left out. A size is that of the frames, their indexes and
their roll-ups; pictures have a budget of their own.
"""

import random
import tempfile
import time
import uuid
from contextlib import ExitStack

import click
import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.tables import markdown
from oddframe.detectors.channels import CHANNELS
from oddframe.detectors.population import encode
from oddframe.records import NO_PARTITION, Frame, Outcome, Position, Score, ViewScore
from oddframe.store import frames, observations, rollups, sources, watermarks
from oddframe.store.database import Database
from oddframe.store.tables import COMPRESSORS
from tests.support.postgres import Postgres
from tests.support.schemas import engine_at

SOURCES, FPS, START = 40, 2, 1_800_000_000
TOPIC, FIRST_OFFSET = "camera-frames", 100_000_000
CODE_BYTES = len(encode(np.zeros((1, 384)))[0])
"""Of the default backbone's 384 features."""
TABLES = ("frames", "files", "minutes", "hours", "meta_hours", "names")
CASES = {
    "A camera, from Kafka": {},
    "A camera, from a folder (paths of 60 characters)": {"folder": True},
    "An upload with its code, from Kafka": {"upload": True},
    "The same with a UUID, a version and a confidence": {"upload": True, "labelled": True},
}


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=40_000, help="How many to write for each size.")
@click.option("--old-rows", default=1_000_000, help="How many to upgrade.")
@click.option(
    "--database",
    "kinds",
    type=click.Choice(["sqlite", "postgresql"]),
    multiple=True,
    default=["sqlite", "postgresql"],
)
def main(rows, old_rows, kinds):
    sizes, upgrades = [{"Bytes a frame": name} for name in CASES], []
    for kind in kinds:
        with ExitStack() as stack:
            if kind == "sqlite":
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                urls = [f"sqlite:///{folder}/{n}.db" for n in range(len(CASES) + 1)]
            else:
                server = stack.enter_context(Postgres())
                urls = [server.new_database() for _ in range(len(CASES) + 1)]
            for size, case, url in zip(sizes, CASES.values(), urls, strict=False):
                size[kind] = f"{written(url, rows, **case):.0f}" if rows else ""
            if old_rows:
                upgrades.append({f"Upgrade of {old_rows:,} frames": kind} | _upgraded(urls[-1], old_rows))
    print(markdown(sizes))
    if upgrades:
        print(markdown(upgrades))


def written(url, rows, **case):
    """Bytes a frame."""
    rng = random.Random(0)
    hashes = [uuid.UUID(int=rng.getrandbits(128)).hex for _ in range(SOURCES)]
    with Database(url, create=True) as db:
        with db.write() as connection:
            sources.register(connection, [f"camera-{n:02}" for n in range(SOURCES)], START)
            empty = _size(connection)
        for first in range(0, rows, 400):
            outcomes = [_outcome(rng, n, hashes, **case) for n in range(first, min(first + 400, rows))]
            now = outcomes[-1].frame.arrived_at
            with db.write() as connection:
                frames.add(connection, outcomes, now)
                if case.get("folder"):
                    places = (each.frame.position for each in outcomes)
                    watermarks.record_files(connection, [(place.origin, place.stamp) for place in places])
                seen = observations.take(connection, arrived_by=now, now=now, held=(), limit=len(outcomes))
                rollups.add(connection, seen)
        with db.read() as connection:
            return (_size(connection) - empty) / rows


def _outcome(rng, n, hashes, folder=False, upload=False, labelled=False):
    tick, source = divmod(n, 1 if upload else SOURCES)
    at, stamp = START + (tick + rng.random()) / FPS, rng.getrandbits(63)
    position = Position("kafka", TOPIC, n % 8, FIRST_OFFSET + n // 8, stamp)
    if folder:
        path = f"/var/lib/recordings/camera-{source:02}/2027-01-15/frame-{tick:09}.jpg"
        position = Position("file", path, NO_PARTITION, 0, stamp)
    frame = Frame(position, 0, "", at, at)
    if labelled:
        meta = {"app.version": rng.choice(["4.1", "4.2"]), "confidence": round(rng.random(), 4)}
        frame = Frame(position, 0, "", at, at, None, None, str(uuid.UUID(int=rng.getrandbits(128))), meta)
    scene, detail = (
        ViewScore(rng.gauss(3, 0.2), {name: rng.randrange(1200, 2400) / 384 for name in COMPRESSORS})
        for _ in "ab"
    )
    # A camera's monitor measures the channels up to `light`, and the baseline those up to `tint`.
    last = CHANNELS["tint" if upload else "light"].slot
    channels = {
        name: rng.random() for name, each in CHANNELS.items() if each.slot is not None and each.slot <= last
    }
    score = Score(
        *(hashes[source], scene, detail, rng.expovariate(2.3), channels, 1920, 1080),
        digest=rng.getrandbits(63),
        code=rng.randbytes(CODE_BYTES) if upload else None,
    )
    return Outcome(frame, source + 1, "scored", score, reason="looks normal", episodic=not upload)


def _size(connection):
    if connection.dialect.name == "sqlite":
        query = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name IN :tables"
    else:
        query = (
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname IN :tables"
        )
    return int(connection.scalar(sa.text(query).bindparams(sa.bindparam("tables", TABLES, expanding=True))))


def _upgraded(url, rows):
    with engine_at(url, "0001") as engine, engine.begin() as connection:
        _fill_0001(connection, rows)
        before = _size(connection)
    cpu, began = _cpu_seconds(), time.perf_counter()
    with Database(url) as db, db.read() as connection:
        seconds, cpu = time.perf_counter() - began, _cpu_seconds(connection) - cpu
        assert connection.scalar(sa.text("SELECT count(*) FROM frame_scores")) == rows
        after = _size(connection)
    return {
        "Seconds": f"{seconds:.0f}",
        "CPU seconds": f"{cpu:.0f}",
        "Bytes a frame before": f"{before / rows:.0f}",
        "After": f"{after / rows:.0f}",
    }


def _cpu_seconds(connection=None):
    """Of this process, and of the server's process behind the connection."""
    if connection is None or connection.dialect.name == "sqlite":
        return time.process_time()
    backend = psutil.Process(connection.scalar(sa.text("SELECT pg_backend_pid()")))
    return time.process_time() + sum(backend.cpu_times()[:2])


def _fill_0001(connection, rows):
    """Cameras' frames from Kafka, as 0.1.1 stored them."""
    seconds = f"{START} + n / {SOURCES * FPS}"
    at = f"to_timestamp({seconds})"
    if connection.dialect.name == "sqlite":
        at = f"datetime({seconds}, 'unixepoch') || '.250000'"
        # Only for the load: the upgrade has a connection of its own.
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
    scattered = "(n * 2654435761 % 1000003)"
    columns = {
        "source_id": f"n % {SOURCES} + 1",
        "status": "'scored'",
        **dict.fromkeys(("event_time", "arrived_at", "stored_at"), at),
        "hour": f"({seconds}) / 3600",
        "origin": f"'{TOPIC}'",
        "origin_partition": "n % 8",
        "origin_offset": f"{FIRST_OFFSET} + n / 8",
        "item": "0",
        **dict.fromkeys(("stamp", "digest"), f"{scattered} * 9000000000000 + n"),
        "baseline": f"'{'a' * 30}' || (n % {SOURCES} + 10)",
        **dict.fromkeys(("surprise", "s", "detail_s"), f"{scattered} / 500000.1"),
        **{view + name: "4.1" for view in ("", "detail_") for name in ("nll", "complexity", *COMPRESSORS)},
        "signals": ":signals",
        "width": "1920",
        "height": "1080",
    }
    connection.execute(
        sa.text(
            "INSERT INTO sources (name, created_at, baselines, retired) VALUES (:name, :at, '[]', false)"
        ),
        [{"name": f"camera-{n:02}", "at": "2027-01-01 00:00:00.000000"} for n in range(SOURCES)],
    )
    connection.execute(
        sa.text(f"""
        WITH RECURSIVE counted (n) AS
            (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n < {rows - 1})
        INSERT INTO frames ({", ".join(columns)}) SELECT {", ".join(columns.values())} FROM counted"""),
        {"signals": bytes(40)},
    )
    connection.execute(
        sa.text("INSERT INTO watches SELECT id, created_at, :state, '{}' FROM sources"), {"state": b""}
    )


if __name__ == "__main__":
    main()
