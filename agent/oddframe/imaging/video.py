"""The frames of a video file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddframe.errors import InputError


def video_frames(path: Path) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    """Each frame in RGB, with its time in seconds from the first."""
    try:
        import av
    except ImportError as error:
        raise InputError(f"reading the video {path} needs PyAV: install oddframe[video]") from error
    try:
        # Given a name, FFmpeg would take "cam:1.mp4" for a protocol.
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream")
            stream = container.streams.video[0]
            step = 1 / float(stream.guessed_rate or 25)
            start, time = None, -step
            for frame in container.decode(stream):
                if frame.pts is None:
                    time += step
                else:
                    start = frame.time if start is None else start
                    time = max(frame.time - start, time)
                pixels = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
                yield time, np.rot90(pixels, round(frame.rotation / 90))
    except (OSError, av.FFmpegError) as error:
        raise InputError(f"cannot read {path} as a video: {error.strerror}") from error
