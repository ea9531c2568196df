"""Publishes images to a topic."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import imagecodecs
from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from oddframe.errors import StreamError
from oddframe.imaging.inputs import is_video_name
from oddframe.kafka_client import connect, topic_ids
from oddframe.records import Payload

# The producer's own buffer has no bound.
_IN_FLIGHT_BYTES = 32 << 20
_PRODUCER = {
    "max_request_size": 64 << 20,
    "batch_size": 1 << 18,
    "linger_ms": 5,
    # An idempotent producer refuses everything after one message that is too large. This keeps the order as well.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
}


def publish(
    images: Iterable[tuple[str, Payload | Path]],
    servers: str,
    topic: str,
    client: Mapping[str, object],
    *,
    source: str,
    fps: float | None,
    report: Callable[[str, str | None], None],
) -> None:
    """Files go as they are, arrays as PNG. `report` hears of each image: its id, and why it failed, if it did."""
    producer = connect(KafkaProducer, servers, client, **_PRODUCER)
    key = os.fsencode(source)
    in_flight: deque[tuple[str, int, Any]] = deque()
    size = 0

    def confirm() -> int:
        name, length, receipt = in_flight.popleft()
        try:
            receipt.get()
            report(name, None)
        except MessageSizeTooLargeError:
            report(name, f"{length} bytes is more than the topic's max.message.bytes")
        except KafkaError as error:
            raise StreamError(f"Kafka did not take {name}: {error}") from error
        return length

    with closing(producer):
        try:
            # Has the broker create the topic, if it is set up to do that.
            producer.partitions_for(topic)
        except (KafkaError, ValueError) as error:
            with closing(connect(KafkaAdminClient, servers, client)) as admin:
                topic_ids(admin, [topic])
            raise StreamError(f"cannot write to the topic {topic!r}: {error}") from error
        began = time.monotonic()
        for index, (name, image) in enumerate(images):
            if fps:
                time.sleep(max(0.0, began + index / fps - time.monotonic()))
            try:
                value = _encoded(image)
                in_flight.append((name, len(value), producer.send(topic, value, key)))
                size += len(value)
            except (OSError, MessageSizeTooLargeError) as error:
                report(name, str(error))
            while in_flight and (size > _IN_FLIGHT_BYTES or in_flight[0][2].is_done):
                size -= confirm()
        while in_flight:
            confirm()


def _encoded(image: Payload | Path) -> bytes:
    if isinstance(image, Path):
        if is_video_name(image.name):
            raise OSError("it is a video that is damaged, unfinished or cannot be read")
        return image.read_bytes()
    return image if isinstance(image, bytes) else bytes(imagecodecs.png_encode(image.copy()))
