"""The frames of a video file or a camera's stream, sampled at a set rate."""

from __future__ import annotations

import errno
import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from oddframe.errors import ConfigError, InputError

# A frame becomes the same JPEG in every command, so that a baseline fitted on a file suits that file sent to Kafka.
_QUALITY = 90
# In formats whose clock may jump, such as MPEG-TS, a longer step forward is a jump and not a pause.
_LONGEST_STEP_SECONDS = 10.0
_MOST_REORDERED = 16
_MOST_BAD_READS = 100
_TIMEOUT_SECONDS = 10.0
# Containers round their times, often to a millisecond.
_ROUNDING_SECONDS = 0.001


def pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise ConfigError("reading video needs PyAV: install oddframe[video]") from error
    return av


def video_jpegs(path: Path, fps: float | None) -> Iterator[tuple[float, bytes]]:
    """`fps` frames a second or else all, each with its time in seconds from the start."""
    with _file(path) as container:
        yield from _sampled(_timed(container, _MOST_BAD_READS), fps)


def video_seconds(path: Path) -> float:
    """From the packets, since the header's figure may be missing or wrong. Decodes nothing."""
    with _file(path) as container:
        return max((time for time, _ in _timed(container, _MOST_BAD_READS)), default=0.0)


def camera_jpegs(url: str, fps: float) -> Generator[bytes, None, None]:
    """Until the stream ends. An error never quotes the address, which may hold a password."""
    av = pyav()
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
    if url.lower().startswith("http"):
        # MJPEG has no times, and FFmpeg would assume 25 frames a second.
        options |= {"use_wallclock_as_timestamps": "1", "fpsprobesize": "0"}
    try:
        with av.open(url, container_options=options, timeout=_TIMEOUT_SECONDS) as container:
            yield from (jpeg for _, jpeg in _sampled(_timed(container, 0), fps))
    except av.FFmpegError as error:
        late = isinstance(error, av.error.ExitError)
        raise InputError(f"no data in {_TIMEOUT_SECONDS:g} s" if late else error.strerror) from None
    except InputError:
        raise
    except Exception as error:  # One camera's odd stream must not end the agent.
        raise InputError(f"its stream caused a {type(error).__name__}") from None


@contextmanager
def _file(path: Path) -> Iterator[Any]:
    """Raises InputError for what the file holds, and OSError if it cannot be read."""
    av = pyav()
    # Given a name, FFmpeg would take "cam:1.mp4" for a protocol. Nor may a playlist lead it to other files.
    options = {"protocol_whitelist": "none"}
    try:
        with path.open("rb") as file, av.open(file, "r", options=options) as opened:
            yield opened
    except Exception as error:  # On bad bytes PyAV raises many kinds, and may seek before the file's start.
        if (
            isinstance(error, OSError)
            and not isinstance(error, av.FFmpegError)
            and error.errno != errno.EINVAL
        ):
            raise
        raise InputError(f"cannot read {path} as a video: {getattr(error, 'strerror', error)}") from error


def _timed(container: Any, bad_reads: int) -> Iterator[tuple[float, Any]]:
    """The packets from the first key frame on, on a clock that starts at 0 and runs on through resets."""
    if not container.streams.video:
        raise InputError("it has no video stream")
    stream = container.streams.video[0]
    step = 1 / float(stream.guessed_rate or 25)
    longest = max(_LONGEST_STEP_SECONDS, _MOST_REORDERED * step)
    jumps = container.format.flags & pyav().format.Flags.ts_discont.value
    shift, latest, previous = None, -step, None
    for packet in _packets(container, bad_reads):
        if shift is None and not packet.is_keyframe:
            continue
        stamp = packet.pts
        if stamp is None or (packet.dts is not None and abs(stamp - packet.dts) * stream.time_base > longest):
            stamp = packet.dts
        own = None if stamp is None else float(stamp * stream.time_base)
        # Unlike the times to show frames at, the times to decode them at only rise.
        moved = step if None in (previous, packet.dts) else (packet.dts - previous) * stream.time_base
        previous = previous if packet.dts is None else packet.dts
        if shift is None or moved <= 0 or (jumps and moved > longest):
            shift = latest + step - (own or 0.0)
        time = latest + step if own is None else own + shift
        latest = max(latest, time)
        yield time, packet


def _packets(container: Any, bad_reads: int) -> Iterator[Any]:
    for tries_left in range(bad_reads, -1, -1):
        try:
            yield from (packet for packet in container.demux(video=0) if packet.size)
            return
        except pyav().FFmpegError:
            if not tries_left:
                raise


def _sampled(packets: Iterable[tuple[float, Any]], fps: float | None) -> Iterator[tuple[float, bytes]]:
    """The first frame in each 1/fps. Packets wait until a frame is due, and a key frame makes them needless."""
    due, shown = -math.inf, 0.0

    def decoded() -> Iterator[Any]:
        waiting: list[Any] = []
        decoder = None
        for time, packet in packets:
            if (decoder := packet.stream.codec_context) is None:
                raise InputError("its video is in a codec that FFmpeg cannot decode")
            if packet.is_keyframe and waiting:
                waiting.clear()
                decoder.flush_buffers()
            # The decoder hands this on to the frame. It is in microseconds, whatever the stream's unit.
            packet.pts = round(time * 1e6)
            waiting.append(packet)
            if time >= due:
                for each in waiting:
                    decoder.skip_frame = "DEFAULT" if each is packet else "NONREF"
                    yield from _decode(decoder, each)
                waiting.clear()
        if decoder:
            yield from _decode(decoder, None)

    for frame in decoded():
        if (time := shown if frame.pts is None else frame.pts / 1e6) >= due:
            shown = max(time, shown)
            if fps:
                due = (math.floor((shown + _ROUNDING_SECONDS) * fps) + 1) / fps - _ROUNDING_SECONDS
            yield shown, _jpeg(frame)


def _decode(decoder: Any, packet: Any) -> Iterator[Any]:
    """A damaged packet costs only its own frame."""
    with suppress(pyav().FFmpegError):
        yield from decoder.decode(packet)


def _jpeg(frame: Any) -> bytes:
    upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(upright), _QUALITY, "RGB", "420"))
