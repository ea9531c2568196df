"""The messages at given offsets, read without joining a consumer group or moving any offset."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

import oddframe.inputs.kafka  # noqa: F401 (it lets the client read a header whose name is not UTF-8)
from oddframe.errors import StreamError
from oddframe.inputs.partition import Partition
from oddframe.inputs.sampling import SECONDS, lone_consumer
from oddframe.records import Message

Place = tuple[str, int, int]
"""Topic, partition and offset."""
_DELETED = "Kafka has deleted the message"
_WAIT_MS = 20
"""A fetch at a partition's end waits this long for more, and holds up the next one."""


def messages_at(
    servers: str, client: Mapping[str, object], places: Sequence[Place]
) -> Iterator[Message | str]:
    """For each of these sorted and distinct places, what is there now, or why nothing is."""
    options = {"auto_offset_reset": "none", "fetch_max_wait_ms": _WAIT_MS}
    with closing(lone_consumer(servers, {**client, **options})) as consumer:
        try:
            topics = consumer.topics()
            for (topic, number), own in groupby(places, lambda place: place[:2]):
                offsets = [offset for *_, offset in own]
                if topic in topics and number in consumer.partitions_for_topic(topic):
                    yield from _read(consumer, TopicPartition(topic, number), offsets)
                else:
                    yield from ["the broker has no such topic or partition"] * len(offsets)
        except KafkaError as error:
            raise StreamError(f"cannot read from Kafka at {servers}: {error}") from error


def _read(consumer: Any, partition: TopicPartition, offsets: Sequence[int]) -> Iterator[Message | str]:
    end = consumer.end_offsets([partition], SECONDS * 1000)[partition]
    first = consumer.beginning_offsets([partition], SECONDS * 1000)[partition]
    consumer.assign([partition])
    reader, ahead = Partition(str(partition), "", 0.0), deque[Any]()
    for offset in offsets:
        while ahead and ahead[0].offset < offset:
            ahead.popleft()
        if first <= offset < end and not ahead:
            ahead += _records_from(consumer, partition, offset, end)
        if ahead and ahead[0].offset == offset:
            yield reader.read(ahead[0], time.time())
        else:
            yield _DELETED if offset < end else "the topic ends before that offset, so it was re-created"


def _records_from(consumer: Any, partition: TopicPartition, offset: int, end: int) -> list[Any]:
    """In a compacted topic they may begin later."""
    consumer.seek(partition, offset)
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        try:
            records: list[Any] = consumer.poll(timeout_ms=200).get(partition, [])
        except OffsetOutOfRangeError:
            return []
        if records or (consumer.position(partition) or 0) >= end:
            return records
    raise StreamError(
        f"Kafka gave nothing of {partition.topic}/{partition.partition} in {SECONDS} s; try again"
    )
