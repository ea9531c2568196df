"""A small made-up fleet, stored and judged by the agent's own code."""

import io
import itertools
import time

from PIL import Image

from oddframe.baselines import lifecycle, stored
from oddframe.config.settings import Settings
from oddframe.records import Frame, Outcome, Picture, Position
from oddframe.service.rule_runner import RuleRunner
from oddframe.store import baselines, frames, pictures, sources
from tests.rules import timeline

HOSTILE = [
    "<script>window.ran = 1</script>",
    '"><img src=x onerror="window.ran = 1">',
    "'; --",
    "=cmd()",
    "../a/b?c#d%2F",
    "x" * 200,
]
BLURRED = timeline.BLURRED | {"surprise": 6.0}
FAULT = timeline.frames(100) + timeline.frames(80, **BLURRED)

_offsets = itertools.count()


def thumbnail():
    Image.linear_gradient("L").resize((320, 240)).convert("RGB").save(out := io.BytesIO(), "JPEG")
    return out.getvalue()


def film(db, name, plan, *, end=None, fps=10, pictured=None, baseline="camera"):
    """Stores a frame for each step of the plan. `pictured` maps places in it to whether the picture is a normal one."""
    seen = list(timeline.observations(plan, baseline, fps))
    shift = (end or time.time()) - seen[-1].event_time
    with db.write() as connection:
        sources.register(connection, [name], shift)
        source = sources.named(connection, name)
        reference = timeline.reference(baseline).model_dump(mode="json")
        baselines.add(connection, baseline, b"", {"model": "local", "images": 2000}, reference, shift)
        stored.change(connection, source.id, lifecycle.adopt, baseline, origin="learnt")
        outcomes = []
        for each in seen:
            at, offset = each.event_time + shift, next(_offsets)
            frame = Frame(
                Position("kafka", "frames", 2, offset, 0),
                0,
                name,
                at,
                at,
                message_id=f"m{offset}",
                meta={name: name},
            )
            outcomes.append(
                Outcome(frame, source.id, each.status, each.score, each.error, channels=each.channels)
            )
        added = frames.add(connection, outcomes, time.time())
        ids, heat = sorted(added), bytes(range(256)) * 4
        kept = [
            Picture(
                ids[n],
                source.id,
                outcomes[n].frame.event_time,
                seen[n].score.surprise,
                thumbnail(),
                heat,
                normal,
            )
            for n, normal in (pictured or {}).items()
        ]
        pictures.add(connection, kept, time.time())
    return ids


def judge(db, last=True, **settings):
    judging = RuleRunner(db, Settings(**settings))
    while judging.step(last=last):
        pass


def fill(db):
    """Returns the ids of each source's frames. "blurry" is source 1 and is alerting; "steady" is source 2."""
    ids = {
        "blurry": film(db, "blurry", FAULT, pictured={5: True, 100: False}),
        "steady": film(db, "steady", [*timeline.frames(150), timeline.REJECTED], pictured={0: True}),
        **{name: film(db, name, FAULT[70:] + timeline.frames(120)) for name in HOSTILE},
    }
    with db.write() as connection:
        sources.register(connection, ["new"], time.time())
    judge(db)
    return ids
