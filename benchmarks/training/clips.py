"""Clean footage as looks, each with some drawn variations of its frame."""

import calendar
import io
import math
import pickle
import time
import tomllib
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from benchmarks.cameras_footage import OPENCV
from benchmarks.training import drawings
from oddframe.config.images import ImageSettings
from oddframe.errors import ImageError
from oddframe.imaging.decode import decode
from oddframe.imaging.look import Look, look_of
from tests.support.data import DATA

TUNING = ("ranhados", "katkam", "sanbartolo", "grow_dpeter", "grow_hughes", "pets2001", "icaria", "rc_car1")
"""Of the evaluation data's cameras. The others are held out, and nothing here reads them."""
HEALTHY = "healthy"

_VIDEO_STEP, _VIDEO_FPS = 5, 10
_MOST_FRAMES, _MOST_VIDEO_FRAMES = 3000, 600
_DRAWN_ON_ORIGINALS = 200
_STREAMS, _STREAMED_FRAMES = 5, 450
_STILL_FRAMES, _LEAST_SIDE = 36, 240
_MOST_PIXELS = 2_100_000
_REFRAMINGS, _REFRAMED_FRAMES = 3, 170


class Moment(NamedTuple):
    time: float
    path: Path
    look: Look
    drawn: list[tuple[str, Look]]


def cameras():
    listed = tomllib.loads((DATA / "cameras.toml").read_text())
    more = tomllib.loads(Path(__file__).with_name("cameras.toml").read_text())
    return {name: listed[name] for name in TUNING} | more


def clips(name, camera, footage, cache):
    """The camera's own frames, then stretches of them as cameras of other sizes, crops and qualities."""
    saved = cache / f"{name}.pickle"
    if not saved.exists():
        cv2.setNumThreads(1)
        rng, files = np.random.default_rng(zlib.crc32(name.encode())), _clean_files(camera, footage / name)
        found = [_clip(files, _as_it_is(files[0][1]), _DRAWN_ON_ORIGINALS / len(files), rng)]
        for _ in range(_REFRAMINGS):
            step = int(rng.integers(1, np.clip(len(files) // _REFRAMED_FRAMES, 1, 4) + 1))
            start = rng.integers(max(len(files) - step * _REFRAMED_FRAMES, 0) + 1)
            found.append(_clip(files[start::step][:_REFRAMED_FRAMES], _reframed(rng), 1, rng))
        if camera["time"] == "order":
            found += (_streamed(sorted((footage / name).iterdir()), rng) for _ in range(_STREAMS))
        saved.write_bytes(pickle.dumps(found))
    return pickle.loads(saved.read_bytes())


def stills(cache):
    """OpenCV's sample pictures as cameras, for more kinds of scene than the footage has."""
    saved = cache / "stills.pickle"
    if not saved.exists():
        cv2.setNumThreads(1)
        rng, found = np.random.default_rng(0), []
        # Numbered files are many views of one scene.
        scenes = {
            path.stem.rstrip("0123456789LR"): path for path in sorted((OPENCV / "examples/data").glob("*.*g"))
        }
        for path in scenes.values():
            frame, save = _reframed(rng, widths=(320, 320, 480, 640))
            with Image.open(path) as image:
                if min(image.size) < _LEAST_SIDE:
                    continue
            for gap, change in ((0.5, drawings.passers_by), (600, drawings.harmless)):
                files = [(gap * index, path) for index in range(_STILL_FRAMES)]
                found.append(_clip(files, (_varied(frame, change, rng), save), 1, rng))
        saved.write_bytes(pickle.dumps(found))
    return pickle.loads(saved.read_bytes())


def _varied(frame, change, rng):
    def varied(pixels):
        small = cv2.resize(pixels, None, None, *[min(800 / pixels.shape[1], 1)] * 2, cv2.INTER_AREA)
        return frame(drawings.with_grain(change(small, rng) if rng.random() < 0.7 else small, rng, 1.2, 1))

    return varied


def _clean_files(camera, folder):
    paths = sorted(folder.iterdir())
    if camera["time"] == "order":
        return [(index / _VIDEO_FPS, path) for index, path in enumerate(paths)][::_VIDEO_STEP][
            :_MOST_VIDEO_FRAMES
        ]
    first, last = max(
        camera["clean"], key=lambda span: sum(span[0] <= path.stem <= span[1] for path in paths)
    )
    chosen = [path for path in paths if first <= path.stem <= last][:_MOST_FRAMES]
    return [(calendar.timegm(time.strptime(path.stem, "%Y%m%dT%H%M%S")), path) for path in chosen]


def _through_jpeg(pixels, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", **options)
    return decode(buffer.getvalue(), ImageSettings())


def _as_it_is(sample):
    with Image.open(sample) as image:
        own = image.format == "JPEG" and image.mode == "RGB"
        options = (
            {"qtables": image.quantization, "subsampling": JpegImagePlugin.get_sampling(image)} if own else {}
        )
        step = math.ceil(math.sqrt(image.width * image.height / _MOST_PIXELS))
    return (
        lambda pixels: np.asarray(Image.fromarray(pixels).reduce(step)) if step > 1 else pixels,
        lambda pixels: _through_jpeg(pixels, **options or {"quality": 90}),
    )


def _reframed(rng, widths=(320, 480, 640, 640, 800)):
    share, (left, top) = rng.uniform(0.55, 1, 2), rng.random(2)
    widest, quality = rng.choice(widths), int(rng.choice([50, 65, 75, 85, 90, 95, 0]))
    mirrored, grey, grain = rng.random() < 0.5, rng.random() < 0.1, rng.choice([0, 0, 1, 2])
    balance = np.diag(np.exp(rng.normal(0, 0.06, 3) + rng.normal(0, 0.15)))

    def save(pixels):
        return _through_jpeg(pixels, quality=quality) if quality else pixels

    def frame(pixels):
        room = np.array(pixels.shape[:2])
        size = (room * share).astype(int)
        y, x = ((room - size) * (top, left)).astype(int)
        scale = min(widest / size[1], 1.3)
        part = cv2.resize(pixels[y : y + size[0], x : x + size[1]], None, None, scale, scale, cv2.INTER_AREA)
        part = cv2.transform(part, np.full((3, 3), 1 / 3) if grey else balance)
        part = cv2.flip(part, 1) if mirrored else part
        return np.ascontiguousarray(save(drawings.with_grain(part, rng, grain, 1) if grain else part))

    return frame, save


def _clip(files, camera, drawn_share, rng):
    frame, save = camera
    moments = []
    for when, path in files:
        try:
            pixels = frame(np.ascontiguousarray(decode(path, ImageSettings())))
        except ImageError:
            continue
        drawn = []
        if rng.random() < drawn_share:
            names = rng.choice(list(drawings.FAULTS), 2, replace=False).tolist()
            faults = ((name, drawings.FAULTS[name](pixels, rng)) for name in names)
            drawn = [(name, look_of(save(faulty))) for name, faulty in faults if _shows(name, pixels, faulty)]
            if rng.random() < 0.5:
                drawn.append((HEALTHY, look_of(save(drawings.harmless(pixels, rng)))))
            elif rng.random() < 0.2:
                drawn.append(("infrared", look_of(save(drawings.infrared(pixels, rng)))))
        moments.append(Moment(when, path, look_of(pixels), drawn))
    return moments


def _streamed(paths, rng):
    """Video through H.264, beside the same with packets lost, whose damage trails behind whatever moves."""
    frame, save = _reframed(rng, widths=(320, 320, 480, 640))
    step = rng.integers(1, 3)
    paths = paths[rng.integers(len(paths) - step * _STREAMED_FRAMES) :: step][:_STREAMED_FRAMES]
    pictures = [frame(np.ascontiguousarray(decode(path, ImageSettings()))) for path in paths]
    packets = drawings.h264(pictures, rng.integers(17, 27), g=str(rng.choice([20, 30, 50])))
    lossy = ([drawings.with_loss(packet, rng, share) for packet in packets] for share in (0.03, 0.08, 0.25))
    versions = zip(*(drawings.decoded(each, pictures[0]) for each in (packets, *lossy)), strict=True)
    moments = []
    for index, (whole, *damaged) in list(enumerate(versions))[::3]:
        shown = [each for each in damaged if (cv2.absdiff(each, whole).max(axis=2) > 18).mean() > 0.035]
        drawn = [("corrupted", look_of(save(each))) for each in shown]
        moments.append(Moment(index / _VIDEO_FPS, paths[index], look_of(save(whole)), drawn))
    return moments


def _shows(fault, clean, faulty):
    """A black cover over a black sky is no example of a cover."""
    change = faulty[::5, ::5].astype(np.float32) - clean[::5, ::5]
    if fault == "cast":
        return np.ptp(change, axis=2).mean() > 9
    if fault in ("covered", "corrupted", "moved", "unfamiliar"):
        return (np.abs(change).max(axis=2) > 14).mean() > 0.07
    return np.abs(change).mean() > 0.8
