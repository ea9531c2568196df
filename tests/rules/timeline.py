"""Made-up scores, so that a test can say "100 clean frames, then 60 blurred ones"."""

import functools
import itertools

import numpy as np

from oddframe.config.rules import with_defaults
from oddframe.detectors.camera.causes import NAMES, STEADY
from oddframe.detectors.channels import CHANNELS, read
from oddframe.detectors.reference import Reference, Spread
from oddframe.records import Observation, Score, ViewScore
from oddframe.rules.backtest import backtest
from oddframe.rules.engine import Engine

BLURRED = {"sharpness": -1.5, "cause": "blurred"}
BLACK = {"range": 0, "brightness": -5, "s": 1, "digest": 7, "cause": "flat"}
GARBLED = {"s": 1, "cause": "unfamiliar"}
FROZEN = {"digest": 8, "frozen": 2.5}
REJECTED = {"status": "rejected"}

_USUAL = {"range": 150, "s": -1, "detail_s": -1}
_SIGNALS = [name for name, channel in CHANNELS.items() if channel.slot is not None and channel.needs_baseline]
_VARIES = ("brightness", "contrast", "saturation", "sharpness", "blockiness", "s", "detail_s")


def frames(count, **changes):
    return [changes] * count


def observations(timeline, baseline="camera", fps=10, seed=0):
    """A frame is the channels in which it differs from normal, and perhaps a `pause` before it."""
    rng, time = np.random.default_rng(seed), 0.0
    for number, changes in enumerate(timeline):
        time += changes.get("pause", 1 / fps)
        status = changes.get("status", "scored")
        score = _score(changes, changes.get("baseline", baseline), rng) if status == "scored" else None
        monitored = "without" not in changes and changes.get("monitored", baseline in ("camera", "unbeaten"))
        yield Observation(
            number,
            time,
            time,
            status,
            score,
            "not an image" if status == "rejected" else None,
            changes.get("channels")
            or (_checks(changes) if monitored and (score or "cause" in changes) else {}),
        )


def _checks(changes):
    """What a camera's monitor would say."""
    cause = changes.get("cause", "healthy")
    usual = {
        "fault": 0 if cause == "healthy" else 4,
        "amount": 0.25,
        "frozen": 0,
        "light": STEADY,
        "shift": 0,
    }
    given = {name: changes[name] for name in (*usual, "cover_x", "cover_y") if name in changes}
    return usual | given | {"cause": NAMES.index(cause)}


def _score(changes, baseline, rng):
    values = _USUAL | {"surprise": -np.log10(rng.random()), "digest": int(rng.integers(2**62))} | changes
    for name, error in zip(
        _VARIES, rng.normal(0, 0.4 if baseline == "uploads" else 0.02, len(_VARIES)), strict=True
    ):
        values[name] = values.get(name, 0) + (error / 3 if name in ("s", "detail_s") else error)
    scene, detail = (ViewScore(4 + values[name], {"png": 4.0}) for name in ("s", "detail_s"))
    signals = {
        name: float(np.float16(values.get(name, 0)))
        for name in _SIGNALS
        if name not in values.get("without", ())
    }
    size = values.get("size", (320, 240))
    return Score(baseline, scene, detail, values["surprise"], signals, *size, values["digest"])


@functools.cache
def reference(baseline):
    usual = {"blank": {"range": 2}, "unbeaten": {"s": 0.5}}.get(baseline, {})
    scores = [each.score for each in observations(frames(2000, **usual), baseline, seed=99)]
    readings = [read(score, None) for score in scores]
    return Reference(
        spreads={name: Spread.of(np.array([each[name] for each in readings])) for name in readings[0]},
        kind="camera" if baseline in ("camera", "unbeaten") else "uploads",
        size=None if baseline == "uploads" else (320, 240),
        longest_repeat={"codec": 49, "doubled": 1, "slide": 1999}.get(baseline, 0),
        frames=len(scores),
    )


def alerts(*parts, rules=(), **options):
    """With the default rules, and `rules` besides or instead."""
    return backtest(with_defaults(rules), reference, "gate", observations(itertools.chain(*parts), **options))


def story(*parts, **options):
    return [
        (alert.kind, alert.reason, alert.fired_frame, alert.resolved_frame)
        for alert in alerts(*parts, **options)
    ]


def watch(rules=(), state=None):
    return Engine(with_defaults(rules), reference).resume("gate", state)
