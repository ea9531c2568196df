"""Made-up rows, for tests of the store that need no model."""

import itertools

from oddframe.records import Frame, Outcome, Position, Score, ViewScore
from oddframe.store import frames, observations, rollups, sources

_offsets = itertools.count()


def source_ids(db, *names):
    with db.write() as connection:
        sources.register(connection, list(names), 0.0)
        return [sources.named(connection, name).id for name in names]


def scored(source_id, time, surprise, s=-1.0, digest=None, **more):
    offset = next(_offsets)
    frame = Frame(Position("kafka", "topic", 0, offset, 0), 0, "", time, time, **more)
    score = Score(
        "hash",
        ViewScore(4 + s, {"png": 5.0, "jpegxl": 4.0}),
        None,
        surprise,
        {"range": 0.5, "brightness": -2.0},
        32,
        32,
        -offset if digest is None else digest,
    )
    return Outcome(frame, source_id, "scored", score)


def store(db, outcomes, now=0.0, rolled_up=True):
    with db.write() as connection:
        added = frames.add(connection, outcomes, now)
        if rolled_up and (
            waiting := observations.take(connection, arrived_by=2**34, now=0, held=(), limit=10**4)
        ):
            rollups.add(connection, waiting)
    return added
