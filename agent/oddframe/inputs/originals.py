"""Goes back to the file, the Kafka offset or the pointer that a stored frame came from."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from oddframe.config.settings import Settings
from oddframe.errors import ConfigError, InputError
from oddframe.imaging.video import video_jpegs
from oddframe.inputs.envelope import Envelope
from oddframe.inputs.listing import File
from oddframe.records import Message, Payload
from oddframe.store.frame_detail import StoredFrame

_AT_ONCE = 32
"""Messages, whose pointers are followed together."""


class Found(NamedTuple):
    """What is in the frame's place now, which need not be the frame."""

    frame: StoredFrame
    image: Payload | None
    problem: str
    """Why there is no image, or else what to say if it turns out to be another."""
    same_stamp: bool = False
    """Its file or message has the stamp that was stored."""


def find(frames: Sequence[StoredFrame], settings: Settings, kafka: str | None) -> Iterator[Found]:
    """One for each frame, in any order. Kafka comes first, so that a broker that is down is met before any work."""
    messages = [frame for frame in frames if frame.position.input == "kafka"]
    if kafka and messages:
        yield from _from_kafka(messages, settings, kafka)
    else:
        yield from (
            Found(frame, None, "not fetched: give --kafka, or the agent's --config") for frame in messages
        )
    videos = defaultdict(list)
    for frame in frames:
        if frame.position.input == "camera":
            yield Found(frame, None, "gone: a live camera's frames are kept nowhere")
        elif frame.position.input == "file" and frame.position.offset:
            videos[frame.position.origin].append(frame)
        elif frame.position.input == "file":
            yield _from_file(frame, settings.images.max_bytes)
    for path, own in videos.items():
        yield from _from_video(Path(path), own, settings.video.fps)


def _from_file(frame: StoredFrame, limit: int) -> Found:
    path = Path(frame.position.origin)
    try:
        if not path.is_file():
            return Found(frame, None, "gone: there is no such file on this machine")
        with path.open("rb") as opened:
            if os.fstat(opened.fileno()).st_size > limit:
                return Found(frame, None, "not fetched: the file is larger than images.max_bytes")
            content, file = opened.read(limit), File.of(str(path), os.fstat(opened.fileno()))
    except OSError as error:
        return Found(frame, None, f"not fetched: cannot read the file: {error.strerror}")
    return Found(frame, content, "gone: the file has been replaced", file.stamp == frame.position.stamp)


def _from_video(path: Path, frames: Sequence[StoredFrame], fps: float) -> Iterator[Found]:
    """As the agent sampled them, since the recording has no picture of its own for a frame."""
    wanted, problem = defaultdict(list), "gone: the video has been replaced, or video.fps is not the agent's"
    for frame in frames:
        wanted[frame.position.offset].append(frame)
    try:
        if not path.is_file():
            problem = "gone: there is no such file on this machine"
        for number, (_, jpeg) in enumerate(
            islice(video_jpegs(path, fps), max(wanted)) if path.is_file() else (), 1
        ):
            for frame in wanted.pop(number, ()):
                yield Found(frame, jpeg, problem, zlib.crc32(jpeg) == frame.position.stamp)
    except (InputError, ConfigError, OSError) as error:
        problem = f"not fetched: {error}"
    yield from (Found(frame, None, problem) for own in wanted.values() for frame in own)


def _from_kafka(frames: Sequence[StoredFrame], settings: Settings, servers: str) -> Iterator[Found]:
    from oddframe.inputs.lookup import messages_at

    wanted = defaultdict(list)
    for frame in frames:
        wanted[frame.position.origin, frame.position.partition, frame.position.offset].append(frame)
    places = sorted(wanted)
    answers = zip(places, messages_at(servers, settings.kafka_client, places), strict=True)
    # The agent's own envelope, so a pointer is followed only as far as its allow-list lets the agent go.
    with closing(Envelope(settings.envelope, settings.images)) as envelope:
        while some := list(islice(answers, _AT_ONCE)):
            messages = [each for _, each in some if isinstance(each, Message)]
            opened = {(each.position, each.item): each for each in envelope.open(messages)}
            for place, message in some:
                for frame in wanted[place]:
                    if isinstance(message, str):
                        yield Found(frame, None, f"gone: {message}")
                        continue
                    now, same = opened.get((message.position, frame.item)), message.position == frame.position
                    if not same:
                        problem = "gone: the offset holds another message, so the topic was re-created"
                    elif now and now.error:
                        problem = f"not fetched: {now.error}"
                    else:
                        problem = (
                            "gone: its pointer leads to another image now, or [envelope] is not the agent's"
                        )
                    yield Found(frame, now.image if now else None, problem, same)
