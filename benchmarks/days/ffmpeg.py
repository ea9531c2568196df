"""FFmpeg's detection filters as a peer, each with the threshold that suits each camera best in hindsight."""

import itertools
import re
import subprocess
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.days.streams import RUN_FRAMES, kept
from benchmarks.days.verdicts import DAYS_PER_FALSE_ALERT, GRACE_FRAMES, WITHIN_FRAMES

# These give a number for each frame, which is held against any threshold afterwards.
_MEASURES = {"blurdetect": "lavfi.blur", "scdet": "lavfi.scd.score"}
# These give only intervals, so each runs at several settings. Frames are one second apart.
_INTERVALS = [
    *(f"blackdetect=d=0:pix_th={p}:pic_th={s}" for p in (0.03, 0.1, 0.2) for s in (0.3, 0.5, 0.7, 0.9, 0.98)),
    *(f"freezedetect=d=1:n={noise}" for noise in (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016)),
]
_WIDTH = 640  # for all but blockdetect, which needs the blocks as they were encoded
_BATCH = 40  # frames to one FFmpeg process, for blockdetect
_THRESHOLDS = 200
_FRAMES_IN_A_ROW = (1, 2, 3, 5)
FILTERS = ("blockdetect", *_MEASURES, "blackdetect", "freezedetect")


class Choice(NamedTuple):
    """What one setting does to all replays of one camera."""

    caught: frozenset[tuple[str, int]]
    false_alerts: frozenset[tuple[str, int]]


def measure(stream, work):
    """Each filter's value on each frame."""
    folder, filters = work / "runs" / "ffmpeg" / stream.name, [*_MEASURES, *_INTERVALS]
    with kept(folder / "result.json", f"{stream.key} {filters}") as result:
        if not result:
            paths = sorted(stream.folder.iterdir())
            with Image.open(paths[len(paths) // 2]) as usual:
                width = min(usual.width, _WIDTH)
                chain = [f"scale={width}:{usual.height * width // usual.width},format=yuv420p"]
            # Deleting first also removes EXIF tags, which would be printed among the values.
            chain += [f"metadata=delete,{name},metadata=print:file={n}.txt" for n, name in enumerate(filters)]
            source = ["-reinit_filter", "0", "-framerate", "1", "-pattern_type", "glob"]
            _ffmpeg(folder, *source, "-i", stream.folder / "*.jpg", "-vf", ",".join(chain))
            result["values"] = {"blockdetect": _blockiness(folder, paths)} | {
                name: _values(name, (folder / f"{number}.txt").read_text(), len(paths))
                for number, name in enumerate(filters)
            }
    return result["values"]


def _ffmpeg(folder, *arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *arguments, "-f", "null", "-"]
    subprocess.run(command, cwd=folder, check=True)


def _blockiness(folder, paths):
    """With a new filter for each frame: FFmpeg 5.1's blockdetect carries its sums over from frame to frame."""
    values = []
    for start in range(0, len(paths), _BATCH):
        batch = paths[start : start + _BATCH]
        chains = [f"[{n}]blockdetect,metadata=print:file=block{n}.txt" for n in range(len(batch))]
        inputs = [word for path in batch for word in ("-i", path)]
        _ffmpeg(folder, *inputs, "-filter_complex", ";".join(chains))
        printed = ((folder / f"block{n}.txt").read_text() for n in range(len(batch)))
        values += [float(re.search(r"lavfi\.block=(.*)", text)[1]) for text in printed]
    return np.nan_to_num(values, posinf=1e6).tolist()


def _values(name, printed, count):
    values = np.zeros(count)
    for frame, lines in re.findall(r"^frame:(\d+).*\n((?:lavfi.*\n)*)", printed, re.MULTILINE):
        for key, value in (line.split("=") for line in lines.splitlines()):
            if key == _MEASURES.get(name):
                values[int(frame)] = float(value)
            elif key.endswith(("_start", "_end")):
                values[int(frame) :] = key.endswith("_start")
    # blurdetect gives NaN where it finds no edge at all, which is as blurred as can be.
    return np.nan_to_num(values, nan=1e6 if name == "blurdetect" else 0, posinf=1e6).tolist()


def best(measured):
    """For the (stream, values) pairs of one camera: a Choice for each filter and aim."""
    budget = sum(stream.clean_days() for stream, _ in measured) / DAYS_PER_FALSE_ALERT
    chosen = {}
    for name in FILTERS:
        choices = [Choice(frozenset(), frozenset()), *_choices(name, measured)]
        chosen[name, "within the budget"] = max(
            (choice for choice in choices if len(choice.false_alerts) <= budget),
            key=lambda choice: (len(choice.caught), -len(choice.false_alerts)),
        )
        chosen[name, "best trade-off"] = max(
            choices, key=lambda choice: (len(choice.caught) - len(choice.false_alerts), len(choice.caught))
        )
    return chosen


def _choices(name, measured):
    for setting in (setting for setting in measured[0][1] if setting.startswith(name)):
        series = [(stream, np.array(values[setting])) for stream, values in measured]
        levels = np.concatenate([values for _, values in series])
        thresholds = np.unique(np.quantile(levels, np.linspace(0, 1, _THRESHOLDS), method="lower"))
        for threshold, row in itertools.product(thresholds, _FRAMES_IN_A_ROW):
            caught, false = set(), set()
            for stream, values in series:
                firing = np.convolve(values > threshold, np.ones(row))[: len(values)] == row
                fired = set(np.flatnonzero(np.diff(firing.astype(int), prepend=0) == 1).tolist())
                for start in (fault["start"] for fault in stream.planted):
                    if fired.intersection(range(start, start + WITHIN_FRAMES)):
                        caught.add((stream.name, start))
                    fired.difference_update(range(start, start + RUN_FRAMES + GRACE_FRAMES))
                false |= {(stream.name, index) for index in fired}
            yield Choice(frozenset(caught), frozenset(false))
