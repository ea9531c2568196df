"""Made-up uploads with features, metadata and pictures, as cases and as a database that the rules have judged."""

import functools
import time

from oddframe.baselines import lifecycle, stored
from oddframe.records import Frame, Outcome, Picture, Position
from oddframe.reports.changes.case import Case, Scored, Window
from oddframe.reports.changes.comparison import compare
from oddframe.rules.limits import Limits
from oddframe.store import baselines, frames, pictures, sources
from tests.rules.test_population import baseline, coded
from tests.web.fleet import judge, thumbnail

picture = functools.cache(thumbnail)


def limits(kind):
    return Limits.of(baseline(kind))


def compared(before, after, *, seed=0, pictured=lambda step: True, **options):
    """Each is a timeline, whose steps may have `meta`, and a `name` to know them by."""
    plan = [*before, *after]
    scored = [
        Scored(at, step.get("name", "usual"), seen.score, seen.event_time, step.get("meta"))
        for at, (step, seen) in enumerate(zip(plan, coded(plan, seed=seed), strict=True))
    ]
    sides = (scored[: len(before)], scored[len(before) :])
    windows = (Window(side, [each for each in side if pictured(plan[each.key])]) for side in sides)
    return compare(Case("form", *windows, limits("uploads"), lambda _: picture(), lambda _: None, **options))


def upload(db, plan, *, name="form", gap=1.0, every=5):
    """Stores and judges a frame for each step, with a picture of one in `every`. Returns their ids."""
    start = time.time() - gap * len(plan)
    with db.write() as connection:
        sources.register(connection, [name], start)
        source = sources.named(connection, name).id
        reference = baseline("uploads").model_dump(mode="json")
        baselines.add(connection, "uploads", b"", {"model": "local", "images": 600}, reference, start)
        stored.change(connection, source, lifecycle.adopt, "uploads", origin="learnt")
        outcomes = []
        for at, (step, seen) in enumerate(zip(plan, coded(plan), strict=True)):
            when, place = start + gap * at, Position("kafka", name, 0, at, 0)
            frame = Frame(place, 0, name, when, when, meta=step.get("meta"))
            outcomes.append(Outcome(frame, source, "scored", seen.score))
        ids = sorted(frames.add(connection, outcomes, time.time()))
        kept = [
            Picture(ids[at], source, start + gap * at, 1.0, picture(), bytes(1024), False)
            for at in (range(0, len(plan), every) if every else ())
        ]
        pictures.add(connection, kept, time.time())
    judge(db)
    return ids
