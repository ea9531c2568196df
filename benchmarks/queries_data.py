"""Fills a database with the history of 40 cameras, inside SQL, and keeps writing to it as an agent does."""

import itertools
import math
import random
import time

import sqlalchemy as sa

from oddframe.config.settings import Settings
from oddframe.detectors.channels import pack
from oddframe.records import Frame, Outcome, Position, Progress
from oddframe.service.rule_runner import RuleRunner
from oddframe.store import frames, meta, metadata, names, sources, tables, watermarks
from oddframe.store.database import Database
from oddframe.store.tables import HOUR, Time

SOURCES = 40
LIVE_FPS = 10
VERSIONS = {"4.1": 0.99, "4.2": 0.0099, "4.3": 0.0001}
"""The share of frames that have each value of the field `app.version`."""
_BLOCK = 64
"""A calm episode's frames. Faults are whole blocks."""
_DRAWS = 65_521

_scratch = sa.MetaData()


def _table(name, key, **columns):
    listed = [
        sa.Column(each, kind, primary_key=each in key, autoincrement=False) for each, kind in columns.items()
    ]
    return sa.Table(name, _scratch, *listed)


_TICKS = _table("ticks", ["n"], n=sa.BigInteger, time=Time, minute=sa.Integer, block=sa.Integer)
_BLOCKS = _table("blocks", ["block", "source"], block=sa.Integer, source=sa.Integer, level=sa.Double)
_NOISE = _table(
    "noise", ["i"], i=tables.Id, surprise=sa.Double, s=sa.Double, meta=tables.Json, term=sa.Integer
)


def load(db, rows, every, end, baseline, score, picture):
    """`rows` frames up to `end`, one from each source `every` so many seconds. A larger load only begins earlier."""
    from oddframe.baselines import lifecycle
    from oddframe.baselines.stored import change, store_baseline

    ticks = rows // SOURCES
    times = [end - (ticks - 1 - n) * every for n in range(ticks)]
    with db.write() as connection:
        store_baseline(connection, baseline)
        sources.register(connection, [f"camera-{n:02}" for n in range(1, SOURCES + 1)], times[0])
        for source in sources.every(connection):
            change(connection, source.id, lifecycle.adopt, baseline.hash, origin="learnt")
        _scratch.create_all(connection)
        _plan(connection, times, picture)
        for index in tables.frames.indexes:
            index.drop(connection)
    for first in range(0, ticks, 5000):
        with db.write() as connection:
            _frames(connection, first, first + 4999, score)
    with db.write() as connection:
        _roll_up_hours(connection)
        _scratch.drop_all(connection)
        if connection.dialect.name == "postgresql":
            connection.execute(sa.text(f"SELECT setval('frames_id_seq', {rows})"))
            connection.execute(sa.text("SET LOCAL maintenance_work_mem = '1GB'"))
        else:
            connection.execute(sa.text("PRAGMA cache_size = -1000000"))
        for index in tables.frames.indexes:
            index.create(connection)
        metadata.put(connection, "benchmark ends", end)


def _plan(connection, times, picture):
    """Each source's episodes, with an alert and a picture for each fault, and a normal picture each hour."""
    rng, count = random.Random(0), len(times)
    draws = [
        {"i": i, "surprise": rng.expovariate(math.log(10)), "s": rng.gauss(-1.5, 0.1)} for i in range(_DRAWS)
    ]
    for draw, version in zip(
        draws, rng.choices(list(VERSIONS), list(VERSIONS.values()), k=_DRAWS), strict=True
    ):
        draw.update(meta={"app.version": version}, term=meta.term("app.version", version))
    connection.execute(_NOISE.insert(), draws)
    meta.register(connection, [draws[0]["meta"]])
    # Blocks count back from the end, so that both sizes have the same recent faults.
    ticks = [
        {"n": n, "time": at, "minute": at // 60, "block": (count - 1 - n) // _BLOCK}
        for n, at in enumerate(times)
    ]
    connection.execute(_TICKS.insert(), ticks)
    hourly = [n for n in range(count) if n == 0 or times[n] // HOUR != times[n - 1] // HOUR]
    for source in range(1, SOURCES + 1):
        blocks, episodes, alerts, pictured = [], [], [], dict.fromkeys(hourly, True)
        for block, length, level in _runs(source, math.ceil(count / _BLOCK)):
            first, last = max(count - (block + length) * _BLOCK, 0), count - 1 - block * _BLOCK
            blocks += [{"block": block + each, "source": source, "level": level} for each in range(length)]
            span = {"started_at": times[first], "ended_at": times[last], "frames": last - first + 1}
            episodes.append({"source_id": source, **span})
            if level:
                alerts.append(_alert(source, range(first, last + 1), times, level))
                pictured[first] = False
        kept = [
            {"frame_id": n * SOURCES + source, "source_id": source, "normal": normal, "worth": times[n]}
            | {
                "event_time": times[n],
                "stored_at": times[n],
                "size": len(picture),
                "image": picture,
                "heat": bytes(1024),
            }
            for n, normal in pictured.items()
        ]
        for table, made in (
            (_BLOCKS, blocks),
            (tables.episodes, episodes),
            (tables.alerts, alerts),
            (tables.pictures, kept),
        ):
            if made:
                connection.execute(table.insert(), made)


def _runs(source, blocks):
    """(first block, blocks, added surprise). One episode in 150 is a fault, and one fault in ten lasts for hours."""
    rng, block = random.Random(source), 0
    while block < blocks:
        # Three cameras are at fault just now.
        faulty = rng.random() < 1 / 150 or (block == 0 and source <= 3)
        length = min(rng.choice([1, 1, 1, 1, 2, 2, 3, 5, 10, 100]) if faulty else 1, blocks - block)
        yield block, length, rng.uniform(3, 20) if faulty else 0.0
        block += length


def _alert(source, ticks, times, level):
    name = f"camera-{source:02}"
    worst = [
        {
            "frame_id": n * SOURCES + source,
            "source": name,
            "event_time": times[n],
            "surprise": level,
            "s": 0.0,
        }
        for n in ticks[1:6]
    ]
    return {
        "id": f"{source}-{len(times) - ticks[0]}",
        **dict.fromkeys(("rule", "kind", "first_rule"), "drift"),
        "source": name,
        "started_at": times[ticks[0]],
        "resolved_at": None if ticks[-1] == len(times) - 1 else times[ticks[-1]],
        "reason": "blurred",
        "evidence": "Fine detail is 32% of normal.",
        "frames": worst,
        "also": [],
        "notified": ["log"],
        "held": False,
    }


def _frames(connection, first, last, score):
    s = "noise.s + level / 10"
    columns = {
        "id": f"n * {SOURCES} + source",
        "source_id": "source",
        "status": "0",
        "input": "0",
        "episodic": "true",
        **dict.fromkeys(("event_time", "arrived_at", "stored_at"), "time"),
        "hour": "minute / 60",
        "origin_id": ":origin",
        "origin_partition": "source",
        "origin_offset": "n",
        "item": "0",
        "salted_stamp": "0",
        "baseline_id": ":baseline",
        "surprise": "noise.surprise + level",
        "signals": ":signals",
        "width": str(score.width),
        "height": str(score.height),
        "digest": "n * 6700417 + source",
        "s": s,
        "meta": "meta",
    }
    for prefix, view in (("", score.scene), ("detail_", score.detail)):
        columns |= {prefix + name: str(round(384 * bits)) for name, bits in view.lengths.items()}
        columns[f"{prefix}nll"] = f"{view.complexity} + {s}"
    ids = names.numbered(connection, ["frames", score.baseline])
    listed, values = ", ".join(columns), ", ".join(columns.values())
    joined = f"""
        FROM ticks CROSS JOIN blocks CROSS JOIN noise
        WHERE n BETWEEN {first} AND {last} AND blocks.block = ticks.block
        AND i = (n * 31 + source * 7919) * (n + source) % {_DRAWS}"""
    connection.execute(
        sa.text(f"INSERT INTO frames ({listed}) SELECT {values} {joined} ORDER BY n, source"),
        {"origin": ids["frames"], "baseline": ids[score.baseline], "signals": pack({}, score)},
    )
    # A minute may straddle two calls.
    merged = [
        f"{name} = minutes.{name} + excluded.{name}" for name in ("scored", "sum_surprise", "sum_s")
    ] + [
        f"{name} = CASE WHEN excluded.{name} > minutes.{name} THEN excluded.{name} ELSE minutes.{name} END"
        for name in ("max_surprise", "max_s")
    ]
    surprise = columns["surprise"]
    connection.execute(
        sa.text(f"""
        INSERT INTO minutes ({_ROLLUP})
        SELECT minute, source, count(*), 0, 0, 0, sum({surprise}), sum({s}), max({surprise}), max({s}) {joined}
        GROUP BY minute, source ORDER BY minute, source
        ON CONFLICT (period, source_id) DO UPDATE SET {", ".join(merged)}""")
    )
    peaks = ", ".join(each.replace("minutes", "meta_hours") for each in merged if "sum_" not in each)
    connection.execute(
        sa.text(f"""
        INSERT INTO meta_hours SELECT minute / 60, term, source, count(*), max({surprise}), max({s}) {joined}
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 ON CONFLICT (period, term, source_id) DO UPDATE SET {peaks}""")
    )


_ROLLUP = "period, source_id, scored, rejected, skipped, warming, sum_surprise, sum_s, max_surprise, max_s"


def _roll_up_hours(connection):
    connection.execute(
        sa.text(f"""
        INSERT INTO hours ({_ROLLUP})
        SELECT period / 60, source_id, sum(scored), 0, 0, 0, sum(sum_surprise), sum(sum_s),
            max(max_surprise), max(max_s)
        FROM minutes GROUP BY period / 60, source_id ORDER BY 1, 2""")
    )


def write(url, scores, stop, written):
    """The agent's own writes and its pass of the rules, with the model left out. Counts frames in `written`."""
    with Database(url) as db:
        rules, began = RuleRunner(db, Settings()), time.time()
        for n, score in enumerate(itertools.cycle(scores)):
            if stop.wait(began + n / LIVE_FPS - time.time()):
                return
            now = time.time()
            outcomes = [
                Outcome(
                    Frame(Position("kafka", "live", source, n, int(began)), 0, "", now, now),
                    source,
                    "scored",
                    score,
                )
                for source in range(1, SOURCES + 1)
            ]
            with db.write() as connection:
                frames.add(connection, outcomes, now)
                watermarks.advance(connection, [Progress("live", now, now)], now)
            written.value += len(outcomes)
            if n % LIVE_FPS == 0:
                rules.step()
