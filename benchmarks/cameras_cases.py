"""Streams with a known fault, or none, and what the default rules make of them."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import imagecodecs
import numpy as np

from oddframe.baselines.fitting.images import fit_images
from oddframe.config.images import ImageSettings
from oddframe.demo import faults
from oddframe.store import alerts
from oddframe.store.database import Database
from tests.support.agents import drain, query
from tests.support.data import image_set

FPS = 10
FAULT_FRAMES = 60
HARMLESS_FRAMES = 100
ODD_SHARE = 0.2
_BEFORE, _AFTER = 40, 100
"""Clean frames around a camera's fault or event."""
_OF_LIGHT = {"darker", "brighter", "washed out"}
_START = 1_700_000_000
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
    alerts: list
    """With frames numbered as in the clean stream."""

    @property
    def delay(self):
        """Frames from the start of the fault to its alert."""
        delays = [alert.fired_frame - self.case.start for alert in self.alerts]
        return next((delay + 1 for delay in delays if 0 <= delay < self.case.within), None)

    @property
    def right(self):
        return self.alerts[0].reason in self.case.reasons

    @property
    def one_incident(self):
        end = self.case.start + len(self.case.frames)
        return len(self.alerts) == 1 and (self.alerts[0].resolved_frame or 0) >= end


def camera(name, clip, faulty, harmless, starts):
    """Each fault begins at `starts` points of the clip's second half."""
    frames = clip.load()
    normal, later = frames[: len(frames) // 2], frames[len(frames) // 2 :]

    def saved(pictures):
        return list(map(clip.saved, pictures))

    cases = [Case("clean")]
    for start in np.linspace(20, len(later) - FAULT_FRAMES - _AFTER, starts).astype(int).tolist():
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
    clean, odd = list(rng.permutation(image_set("cifar10_test"))), image_set("svhn_test")
    cases = [Case("clean")]
    for start in np.linspace(200, len(clean) - 1000, starts).astype(int).tolist():
        stretch = clean[start : start + 400]
        mixed = [odd[rng.integers(len(odd))] if rng.random() < ODD_SHARE else own for own in stretch]
        cases.append(
            Case(f"{ODD_SHARE:.0%} odd", start, mixed, {"unfamiliar content", "blurred"}, within=200)
        )
    return Source("CIFAR-10, with SVHN", list(image_set("cifar10_train")), clean, cases)


def outcomes(source):
    """Each case is a source of one agent, under one baseline. Returns that baseline too."""
    baseline = fit_images(source.normal, ImageSettings(), device="cpu")
    with tempfile.TemporaryDirectory() as work, Database(f"sqlite:///{work}/cases.db", create=True) as db:
        for number, case in enumerate(source.cases):
            _write(Path(work, "in", str(number)), source.clean, case)
        fixed = [str(number) for number, case in enumerate(source.cases) if case.reasons & _OF_LIGHT]
        drain(db, Path(work, "in"), baseline, cameras={"fixed_light": fixed}, pictures={"keep": False})
        places = {
            frame: int(Path(file).stem) for frame, file in query(db, "SELECT frame, file FROM frame_scores")
        }
        with db.read() as connection:
            found = [
                each.alert for each in reversed(alerts.listing(connection)) if each.alert.kind != "silent"
            ]
    for alert in found:
        alert.fired_frame, alert.resolved_frame = places[alert.fired_frame], places.get(alert.resolved_frame)
    return baseline, [
        Outcome(source.name, case, [alert for alert in found if alert.source == str(number)])
        for number, case in enumerate(source.cases)
    ]


def _write(folder, clean, case):
    folder.mkdir(parents=True)
    frames = [*clean[: case.start], *case.frames, *clean[case.start + len(case.frames) :]]
    # Uploads' evidence takes longer to build up and to fade.
    scale = 1 if case.within <= 50 else 6
    end = case.start + len(case.frames) + scale * _AFTER if case.frames else len(frames)
    for index in range(max(case.start - scale * _BEFORE, 0), min(end, len(frames))):
        image, path = frames[index], folder / f"{index:05}.png"
        path.write_bytes(
            image
            if isinstance(image, bytes)
            else imagecodecs.png_encode(np.ascontiguousarray(image), level=1)
        )
        os.utime(path, (_START + index / FPS,) * 2)
