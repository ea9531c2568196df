"""Streams with a known fault, or none, and what the default rules make of them."""

from dataclasses import dataclass, field

import numpy as np

from oddframe.config.images import ImageSettings
from oddframe.config.rules import DEFAULTS
from oddframe.demo import faults
from oddframe.imaging.prepare import prepare
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.records import Observation
from oddframe.rules.engine import Engine
from tests.support.data import image_set

FPS = 10
FAULT_FRAMES = 60
HARMLESS_FRAMES = 100
ODD_SHARE = 0.2
_COLOUR_FAULTS = ("red and blue swapped", "pink cast", "turned grey")


@dataclass
class Case:
    """`frames` take the place of the clean stream's from `start` on."""

    name: str
    start: int = 0
    frames: list = field(default_factory=list)
    reasons: set = field(default_factory=set)
    """Those that count as right; none where there is no fault."""
    within: int = 50


@dataclass
class Source:
    name: str
    normal: list
    clean: list
    cases: list


@dataclass
class Outcome:
    source: str
    case: Case
    first: list
    """Each alert as it was first notified."""
    last: list

    @property
    def delay(self):
        """Frames from the start of the fault to its alert."""
        delays = [alert.fired_frame - self.case.start for alert in self.first]
        return next((delay + 1 for delay in delays if 0 <= delay < self.case.within), None)

    @property
    def right(self):
        return all(alerts[0].reason in self.case.reasons for alerts in (self.first, self.last))

    @property
    def one_incident(self):
        end = self.case.start + len(self.case.frames)
        return len(self.last) == 1 and (self.last[0].resolved_frame or 0) >= end


def prepared(images):
    return [prepare(image, Preprocessing(), ImageSettings()) for image in images]


def camera(name, clip, faulty, harmless, starts):
    """Each fault begins at `starts` points of the clip's second half."""
    frames = clip.load()
    normal, later = frames[: len(frames) // 2], frames[len(frames) // 2 :]

    def saved(pictures):
        return prepared(map(clip.saved, pictures))

    cases = [Case("clean")]
    for start in np.linspace(20, len(later) - FAULT_FRAMES - 50, starts).astype(int).tolist():
        for label, (fault, reasons) in faulty.items():
            if not (clip.grey and label in _COLOUR_FAULTS):
                stretch = later[start : start + FAULT_FRAMES]
                changed = saved(map(fault, stretch)) if fault else saved(stretch[:1]) * FAULT_FRAMES
                cases.append(Case(label, start, changed, reasons))
    for label, event in harmless.items():
        cases.append(Case(label, 40, saved(map(event, later[40:], np.linspace(0, 1, HARMLESS_FRAMES)))))
    if len(later) >= 390:
        creep = saved(map(faults.blur, later[40:], np.linspace(0, 2 / 1.5, 300)))
        cases.append(Case("creeping blur", 40, creep, {"blurred"}, within=300))
    return Source(name, saved(normal), saved(later), cases)


def cifar(starts):
    """Uploads of CIFAR-10, with SVHN mixed in at random for 400 images from each of `starts` points."""
    rng = np.random.default_rng(0)
    clean, odd = prepared(rng.permutation(image_set("cifar10_test"))), prepared(image_set("svhn_test"))
    cases = [Case("clean")]
    for start in np.linspace(200, len(clean) - 1000, starts).astype(int).tolist():
        stretch = clean[start : start + 400]
        mixed = [odd[rng.integers(len(odd))] if rng.random() < ODD_SHARE else own for own in stretch]
        cases.append(
            Case(f"{ODD_SHARE:.0%} odd", start, mixed, {"unfamiliar content", "blurred"}, within=200)
        )
    return Source("CIFAR-10, with SVHN", prepared(image_set("cifar10_train")), clean, cases)


def spliced(clean, case, frames):
    return [*clean[: case.start], *frames, *clean[case.start + len(frames) :]]


def replay(scores, reference):
    """The first and the last state of each alert."""
    watch = Engine(DEFAULTS, lambda _: reference).resume("camera", None)
    changes = watch.observe(
        Observation(n, n / FPS, n / FPS, "scored", score) for n, score in enumerate(scores)
    )
    first, last = {}, {}
    for alert in changes:
        first.setdefault(alert.id, alert)
        last[alert.id] = alert
    return list(first.values()), list(last.values())
