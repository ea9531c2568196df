"""A topic's latest messages, read without joining a consumer group or moving any offset."""

import math
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from oddframe.errors import StreamError
from oddframe.kafka_client import connect
from oddframe.records import Message, Position

SECONDS = 15


def lone_consumer(servers: str, client: Mapping[str, object]) -> Any:
    """Of no group, so it can commit nothing."""
    return connect(
        KafkaConsumer,
        servers,
        client,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )


def latest_messages(servers: str, topic: str, client: Mapping[str, object], count: int) -> list[Message]:
    """Up to `count`, oldest first, from all partitions alike, since each may hold other cameras."""
    with closing(lone_consumer(servers, client)) as consumer:
        try:
            if topic not in (topics := consumer.topics()):
                raise StreamError(
                    f"{servers} has no topic {topic!r}; it has: {', '.join(sorted(topics)[:20])}"
                )
            tails = _tails(consumer, topic, count)
        except KafkaError as error:
            raise StreamError(f"cannot read {topic} at {servers}: {error}") from error
    # The last of each partition first, then the one before, and so on.
    ranked = [(rank, record) for tail in tails for rank, record in enumerate(reversed(tail))]
    chosen = [record for _, record in sorted(ranked, key=lambda pair: pair[0])[:count]]
    if not chosen:
        raise StreamError(f"{topic} holds no messages; try again once its producer has sent some")
    return [_message(record) for record in sorted(chosen, key=lambda r: (r.timestamp, r.partition, r.offset))]


def _tails(consumer: Any, topic: str, count: int) -> list[list[Any]]:
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    firsts = consumer.beginning_offsets(partitions, SECONDS * 1000)
    ends = consumer.end_offsets(partitions, SECONDS * 1000)
    tails: dict[TopicPartition, list[Any]] = {each: [] for each in partitions if ends[each] > firsts[each]}
    if not tails:
        return []
    consumer.assign(list(tails))
    # Twice its share, since a transaction's markers take up offsets too.
    reach = 2 * math.ceil(count / len(tails))
    for partition in tails:
        consumer.seek(partition, max(firsts[partition], ends[partition] - reach))
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline and any((consumer.position(p) or 0) < ends[p] for p in tails):
        for partition, records in consumer.poll(timeout_ms=200).items():
            tails[partition] += [record for record in records if record.offset < ends[partition]]
    return list(tails.values())


def _message(record: Any) -> Message:
    sent_at = record.timestamp / 1000 if record.timestamp > 0 else time.time()
    position = Position("kafka", record.topic, record.partition, record.offset, record.timestamp)
    # As the agent would have met it, had it been running.
    return Message(position, record.value, record.key, record.headers, sent_at, min(sent_at, time.time()))
