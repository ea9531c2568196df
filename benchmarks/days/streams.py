"""Lays out the folders that an agent replays, and keeps them for the next run."""

import fcntl
import json
import os
import shutil
import zlib
from bisect import bisect_left, bisect_right
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin

from benchmarks.days.cameras import DAY, HELD_OUT, Camera
from benchmarks.days.drawings import KINDS, blurred

VERSION = 1
"""Raise it after any change to what is laid out, so that kept folders and results are made again."""
PARTS = ("clean", "faults", "creep")
RUN_FRAMES = 6
CREEP_DAYS = 7

_SPACING_FRAMES = 30  # from the start of one planted fault to the next
_SLIDE_FRAMES = 8  # how far a fault may be put off to find frames that show something
_STRETCH_FRAMES = 700  # that are planted in, after the lead-in
_LEAD_IN_FRAMES = 24  # at least, and at least a day
_HELD_OUT_REPLAYS = 3  # the held-out cameras are short, and one replay would hold few faults
_ATTEMPTS = 4  # to draw a fault that can be seen
_VISIBLE_LEVELS = 16  # by which a pixel must change
_DETAIL_LEVELS = 2  # the standard deviation of a cell that shows something
_CREEP_LEAD_IN_DAYS = 3
_CREEP_SIGMA = 0.008  # the blur at the end of the week, as a share of the width
_ROTA = (*KINDS, "unnamed")


@dataclass(frozen=True)
class Stream:
    camera: Camera
    part: str
    folder: Path
    key: str
    """Changes when the frames do."""
    times: list[float]
    planted: list[dict]
    """Each fault's first frame as an index, and its kind, drawing and whether it is at night."""
    left_out: int
    """Places where no fault could have been seen."""

    @property
    def name(self):
        return self.folder.parent.name

    def index(self, time):
        """Of the latest frame by then. Stored times are rounded."""
        return bisect_right(self.times, time + 0.005) - 1

    def fault_at(self, index, after=0):
        return any(0 <= index - fault["start"] < RUN_FRAMES + after for fault in self.planted)

    def clean_days(self):
        """Without planted faults and gaps of over a day. The nights of a camera that sleeps do count."""
        clean = [self.camera.is_clean(t) and not self.fault_at(n) for n, t in enumerate(self.times)]
        gaps = np.diff(self.times)
        return float(gaps[np.logical_and(clean[:-1], clean[1:]) & (gaps <= DAY)].sum() / DAY)


@contextmanager
def kept(path: Path, key: str, *, reuse=True):
    """Yields the dict that was saved under this key, or an empty one to fill, with its folder emptied."""
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with path.parent.with_name(path.parent.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if reuse and path.exists() and (saved := json.loads(path.read_text()))["key"] == key:
            yield saved
            return
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
        yield (saved := {})
        path.write_text(json.dumps(saved | {"key": key}))


def lay_out(camera, parts, work):
    for part, name, frames, draw in _plans(camera):
        if part not in parts:
            continue
        folder = work / "streams" / name / camera.name
        key = f"{VERSION} {frames[0][1]} {len(frames)}"
        with kept(folder.with_name("stream.json"), key) as saved:
            if not saved:
                folder.mkdir()
                saved |= {"planted": [], "left_out": 0} | (draw(camera, frames, folder) if draw else {})
                for time, path in frames:
                    _link(path, folder / path.name, time)
        yield Stream(camera, part, folder, key, [t for t, _ in frames], saved["planted"], saved["left_out"])


def _plans(camera):
    if ends := [label[1] for label in (*camera.clean, *camera.faults)]:
        # Nothing is judged after the last label, apart from an alert that comes a few frames late.
        count = sum(time <= max(ends) for time, _ in camera.frames) + RUN_FRAMES
        # The right alert on a change that stays would hide every later one, so what follows is a new camera.
        stays = max((end for _, end, what in camera.faults if "stays" in what), default=0)
        if moved := sum(time <= stays for time, _ in camera.frames):
            yield "clean", f"{camera.name}-before", camera.frames[:moved], None
        yield "clean", f"{camera.name}-clean", camera.frames[moved:count], None
    elif camera.frames[-1][0] - camera.frames[0][0] < DAY:
        yield "clean", f"{camera.name}-clean", camera.frames, None
    stretch = camera.first_clean_stretch()
    times = [time for time, _ in stretch]
    days = (times[-1] - times[0]) / DAY if times else 0
    if days > 1.5:
        lead_in = max(bisect_left(times, times[0] + DAY), _LEAD_IN_FRAMES)
        for replay in range(_HELD_OUT_REPLAYS if camera.name in HELD_OUT else 1):
            draw = partial(
                _plant, first=lead_in + replay * _SPACING_FRAMES // _HELD_OUT_REPLAYS, replay=replay
            )
            yield "faults", f"{camera.name}-faults-{replay}", stretch[: lead_in + _STRETCH_FRAMES], draw
    if days >= (needed := _CREEP_LEAD_IN_DAYS + CREEP_DAYS + 1):
        yield "creep", f"{camera.name}-creep", stretch[: bisect_right(times, times[0] + needed * DAY)], _creep


def _plant(camera, frames, folder, first, replay):
    seed = zlib.crc32(camera.name.encode())
    rng = np.random.default_rng([seed, replay])
    # Kinds take turns, by day and by night apart, and each kind's drawings take turns.
    turns = dict.fromkeys((False, True), seed % 90 + 4 * replay)
    drawn = dict.fromkeys(KINDS, seed // 90 % 20 + 3 * replay)
    planted, left_out, place = [], 0, first
    while place + _SLIDE_FRAMES + RUN_FRAMES <= len(frames):
        start, faulty = _first_visible_run(frames, place), None
        if start is not None:
            run = frames[start : start + RUN_FRAMES]
            night = camera.is_night(run[RUN_FRAMES // 2][0])
            name = _ROTA[turns[night] % len(_ROTA)]
            kind = KINDS[name]
            drawing = kind.drawings[drawn[name] % len(kind.drawings)]
            turns[night] += 1
            drawn[name] += 1
            faulty = _visibly_drawn([_pixels(path) for _, path in run], kind, drawing, rng, camera)
        if faulty:
            for (time, path), pixels in zip(run, faulty, strict=True):
                _save(pixels, path, folder, time)
            planted.append({"start": start, "kind": name, "drawing": drawing.__name__, "night": night})
        else:
            left_out += 1
        place = (start if faulty else place) + _SPACING_FRAMES
    return {"planted": planted, "left_out": left_out}


def _first_visible_run(frames, place):
    shown = 0
    for index in range(place, place + _SLIDE_FRAMES + RUN_FRAMES):
        shown = shown + 1 if shows_something(frames[index][1]) else 0
        if shown == RUN_FRAMES:
            return index - RUN_FRAMES + 1
    return None


def shows_something(path):
    """Whether a third of the picture has some detail, apart from its top and its edges, where overlays are."""
    with Image.open(path) as image:
        image.draft("L", (160, 120))
        grey = np.asarray(image.convert("L").resize((160, 120), Image.Resampling.BOX))
    detail = (grey.astype(float) - blurred(grey, 0.02))[30:110, 10:150]
    return (detail.reshape(4, 20, 7, 20).std((1, 3)) > _DETAIL_LEVELS).mean() >= 1 / 3


def _visibly_drawn(run, kind, drawing, rng, camera):
    if len({frame.shape for frame in run}) > 1:
        return None
    rows = camera.view(len(run[0])) if kind.behind_overlay else slice(None)
    for _ in range(_ATTEMPTS):
        faulty = np.stack(run)
        faulty[:, rows] = drawing([frame[rows] for frame in run], rng)
        change = np.abs(faulty[:, ::4, ::4].astype(int) - [frame[::4, ::4] for frame in run]).max(3)
        if np.median((change > _VISIBLE_LEVELS).mean((1, 2))) >= kind.least_change:
            return list(faulty)
    return None


def _creep(camera, frames, folder):
    start = bisect_right([time for time, _ in frames], frames[0][0] + _CREEP_LEAD_IN_DAYS * DAY)
    for time, path in frames[start:]:
        pixels = _pixels(path).copy()
        rows, progress = camera.view(len(pixels)), (time - frames[start][0]) / (CREEP_DAYS * DAY)
        pixels[rows] = blurred(pixels[rows], _CREEP_SIGMA * min(progress, 1))
        _save(pixels, path, folder, time)
    return {"planted": [{"start": start, "kind": "defocus", "drawing": "creep", "night": False}]}


def _pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def _save(pixels, original, folder, time):
    """With the original's tables, so that the encoding does not give the fault away."""
    target = folder / original.name
    with Image.open(original) as image, target.open("xb") as file:
        tables = {"qtables": image.quantization, "subsampling": JpegImagePlugin.get_sampling(image)}
        Image.fromarray(pixels).convert(image.mode).save(file, "JPEG", **tables)
    os.utime(target, (time, time))


def _link(path, target, time):
    """A hard link shares its time with the original, so a frame that needs another time is copied."""
    if target.exists():
        return
    status = path.stat()
    if status.st_mtime == time and (status.st_dev, status.st_uid) == (
        target.parent.stat().st_dev,
        os.getuid(),
    ):
        target.hardlink_to(path)
    else:
        shutil.copyfile(path, target)
        os.utime(target, (time, time))
