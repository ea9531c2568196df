"""The clips of the camera benchmark. Each is split in two: a baseline, then a stream to replay."""

import gzip
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from oddframe.demo import faults
from oddframe.demo.cameras import Camera
from tests.support.data import DATA

OPENCV = Path(os.environ.get("OPENCV_DOC", "/usr/share/doc/opencv-doc"))
VISP = Path(os.environ.get("VISP_IMAGES", "/usr/share/visp-images-data/ViSP-images"))


@dataclass(frozen=True)
class Clip:
    load: Callable
    quality: int | None = 90
    """Of the JPEG that clean and faulty frames alike are saved as; None for lossless."""
    grey: bool = False

    def saved(self, pixels):
        if self.grey:
            pixels = np.asarray(Image.fromarray(pixels).convert("L"))
        return faults.jpeg(pixels, self.quality) if self.quality else np.ascontiguousarray(pixels)


def _files(folder, pattern):
    if not (paths := sorted(folder.glob(pattern))):
        raise FileNotFoundError(folder)
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths]


def _decoded(data):
    with av.open(io.BytesIO(data)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def highway():
    return _files(DATA / "cameras" / "highway", "*.jpg")


def vtest():
    return _decoded((OPENCV / "examples/data/vtest.avi").read_bytes())


def _opencv_tutorial(name):
    return _decoded(gzip.decompress((OPENCV / f"opencv4/html/{name}.mp4.gz").read_bytes()))


def _first_half(load, change=None):
    """Keeps the half that the standard benchmark replays out of all tuning."""
    frames = load()
    return [change(frame) if change else frame for frame in frames[: len(frames) // 2]]


def _resized(pixels, size):
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def _night(pixels):
    return faults.noise(faults.darker(pixels, 2.6), 0.8)


def _simulated(name, count=500):
    return list(map(Camera(name, seed=3).pixels, range(count)))


def _still(count=400):
    """An empty road under sensor noise."""
    picture, rng = highway()[0], np.random.default_rng(0)
    return [faults.levels(picture + rng.normal(0, 1.5, picture.shape)) for _ in range(count)]


def _through_h264(frames):
    """With a key frame every 50. The codec skips what does not move, so a still scene repeats exactly."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 10, {"crf": "28", "g": "50", "bf": "0", "threads": "1"})
        stream.height, stream.width, _ = frames[0].shape
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return _decoded(buffer.getvalue())


STANDARD = {"highway": Clip(highway), "vtest": Clip(vtest)}
VALIDATION = {
    "highway, JPEG 75": Clip(partial(_first_half, highway), quality=75),
    "highway, grey, lossless": Clip(partial(_first_half, highway), quality=None, grey=True),
    "highway, close crop": Clip(
        partial(_first_half, highway, lambda pixels: pixels[83:, 45:270]), quality=95
    ),
    "highway, grey night": Clip(partial(_first_half, highway, _night), quality=85, grey=True),
    "vtest, crop, JPEG 75": Clip(
        partial(_first_half, vtest, lambda pixels: pixels[96:384, 256:640]), quality=75
    ),
    "vtest, grey, 160×120": Clip(partial(_first_half, vtest, partial(_resized, size=(160, 120))), grey=True),
    "still scene": Clip(_still),
    "still scene, H.264": Clip(lambda: _through_h264(_still())),
    "simulated road": Clip(partial(_simulated, "road")),
    "simulated conveyor": Clip(partial(_simulated, "conveyor")),
    "simulated dock, H.264": Clip(lambda: _through_h264(_simulated("dock"))),
    # Objects waved close to the lens: far less settled than a surveillance view.
    "box": Clip(lambda: [_resized(frame, (320, 240)) for frame in _opencv_tutorial("box")]),
    "mire": Clip(partial(_files, VISP / "mire-2", "*.pgm"), grey=True),
}
LARGE = {"vtest, enlarged to 1080p": Clip(partial(_first_half, vtest, partial(_resized, size=(1920, 1080))))}
