"""Reads topics as one member of a consumer group.

Nothing that has been read is ever dropped, even when its partition is revoked: storing is idempotent, so the
new owner's second reading is harmless. One thread owns the consumer and never stops polling, so a slow batch
or a database outage does not cost the membership.
"""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

import structlog
from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint
from kafka.structs import MemberState, OffsetAndMetadata

from oddframe.config.settings import Settings
from oddframe.errors import StreamError
from oddframe.inputs.partition import Partition
from oddframe.inputs.stream import Batch, Mark, Stream
from oddframe.kafka_client import Unreachable, connect, topic_ids
from oddframe.records import Gap, Progress
from oddframe.store import metadata, watermarks
from oddframe.store.database import Database

log = structlog.get_logger()

_CHECK_ENDS_EVERY = 1.0
_CHECK_TOPICS_EVERY = 5.0
_TIMEOUT_MS = 5000
# A fetch that times out is asked for again from its start. This lets 16 MiB through a link of 150 kB/s.
_FETCH_TIMEOUT_MS = 120_000
_BUSY_FOR = 0.2
_GATHER_BYTES, _LEAST_GATHER, _MOST_GATHER = 1 << 20, 0.01, 0.1
# Waiting cannot mend these.
_FATAL = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidGroupIdError,
    errors.InconsistentGroupProtocolError,
    errors.FencedInstanceIdError,
)


def _read_record(batch: Any, read: Any = DefaultRecordBatch._read_msg) -> Any:
    """Brokers take a header whose name is not UTF-8, and kafka-python would never get past it. It becomes "???"."""
    while True:
        try:
            return read(batch)
        except UnicodeDecodeError as error:
            length, start = decode_varint(batch._buffer, batch._pos)
            at = batch._buffer.rindex(name := error.object, start, start + length)
            batch._buffer[at : at + len(name)] = b"?" * len(name)


DefaultRecordBatch._read_msg = _read_record


class _Assignments(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where it may do no more than raise a flag."""

    changed = False

    def on_partitions_revoked(self, revoked: object) -> None:
        self.changed = True

    def on_partitions_assigned(self, assigned: object) -> None:
        self.changed = True


class KafkaStream(Stream):
    def __init__(
        self,
        db: Database,
        settings: Settings,
        servers: str,
        topics: Sequence[str],
        group: str | None,
        *,
        until_idle: bool,
    ) -> None:
        """The group is by default the database's own: offsets say what is stored, so they hold for it alone."""
        super().__init__(settings.batch)
        with db.read() as connection:
            self._group = group or metadata.get(connection, "identity")
            self._floors = watermarks.floors(connection)
        self._servers, self._topics, self._report_drained = servers, list(topics), until_idle
        self._client = dict(settings.kafka_client)
        self._gather = min(max(settings.batch.age, _LEAST_GATHER), _MOST_GATHER)
        # The client would jump over lost offsets without a word, so `_position` does the resetting.
        self._from_end = self._client.pop("auto_offset_reset", None) == "latest"
        self._partitions: dict[TopicPartition, Partition] = {}
        self._stored: dict[TopicPartition, OffsetAndMetadata] = {}
        self._committed: dict[TopicPartition, OffsetAndMetadata] = {}
        self._admin: Any = None
        self._consumer: Any = None
        self._started = False
        try:
            self._connect()
        except Unreachable as error:
            if until_idle:
                raise
            self._note_outage(error)

    def commit(self, batch: Batch) -> None:
        last = {(message.position.origin, message.position.partition): message for message in batch.messages}
        offsets = [
            *(
                (TopicPartition(*key), OffsetAndMetadata(m.position.offset + 1, m.topic_id))
                for key, m in last.items()
            ),
            *(pair for mark in batch.marks for pair in mark.offsets.items()),
        ]
        self._stored = self._stored | dict(sorted(offsets, key=lambda pair: pair[1].offset))

    def covers(self, origin: str) -> bool:
        return origin in self._topics

    def _connect(self) -> None:
        """With new clients: after some errors, the old consumer's poll() spins for ever."""
        self._disconnect()
        timeouts = dict.fromkeys(("request_timeout_ms", "bootstrap_timeout_ms"), 2 * _TIMEOUT_MS)
        try:
            self._admin = connect(KafkaAdminClient, self._servers, self._client, **timeouts)
            self._survey()
            self._consumer = self._subscribe()
        except StreamError:
            self._disconnect()
            raise
        self._started = True

    def _disconnect(self) -> None:
        if self._consumer:
            self._consumer.close(autocommit=False, timeout_ms=_TIMEOUT_MS)
        if self._admin:
            self._admin.close()
        self._consumer = self._admin = None

    def _note_outage(self, error: Exception) -> None:
        log.warning("cannot read from Kafka; trying again", error=str(error) or repr(error))
        self._put(Mark(outage=True))

    def _subscribe(self) -> Any:
        consumer = connect(
            KafkaConsumer,
            self._servers,
            self._client,
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_bytes=max(self._limits.bytes, 1 << 20),
            max_partition_fetch_bytes=4 << 20,
            request_timeout_ms=_FETCH_TIMEOUT_MS,
            # How long a killed replica's partitions wait for a new owner.
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1000,
            # How soon partitions that are added to a topic are noticed.
            metadata_max_age_ms=30_000,
        )
        # kafka-python 3.0 takes this setting but does not pass it on, and so would re-create a deleted topic.
        consumer._cluster.config["allow_auto_create_topics"] = False
        self._committed = {}
        self._assignments = _Assignments()
        self._checked_at = self._busy_until = 0.0
        consumer.subscribe(self._topics, listener=self._assignments)
        return consumer

    def _read(self) -> None:
        try:
            while not self._closing.is_set():
                try:
                    (self._step if self._consumer else self._connect)()
                except _FATAL as error:
                    raise StreamError(f"Kafka refuses the group {self._group!r}: {error}") from error
                except (errors.KafkaError, StreamError) as error:
                    # A topic that is missing from the start is mistyped; later, it is being re-created.
                    if not (self._started or isinstance(error, Unreachable)):
                        raise
                    self._note_outage(error)
                    self._disconnect()
                    self._closing.wait(1)
            if self._consumer:
                with contextlib.suppress(errors.KafkaError):
                    self._consumer.commit(self._owned_offsets(), _TIMEOUT_MS)
        finally:
            self._disconnect()

    def _step(self) -> None:
        consumer = self._consumer
        full = self._full()
        (consumer.pause if full else consumer.resume)(*consumer.assignment())
        patience = 20 if full else 200 if time.time() < self._busy_until else 500
        try:
            records = consumer.poll(timeout_ms=patience if self._joined() else 1000)
        except (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
            records, self._assignments.changed = {}, True
        if not self._assignments.changed:
            self._deliver(records)
        # A join that ends outside poll() is thrown away, so nothing else is done until it has ended.
        if not self._joined():
            # Only to learn whether it is the broker that is away.
            if time.monotonic() - self._surveyed_at > 6 * _CHECK_TOPICS_EVERY:
                self._survey()
            # kafka-python 3.0 forgets a join that new metadata began, if a poll() times out in the middle of it.
            consumer._coordinator.request_rejoin()
            return
        if self._assignments.changed:
            self._assignments.changed = False
            self._position()
        self._send_offsets()
        if time.monotonic() - self._checked_at > _CHECK_ENDS_EVERY and not full:
            self._check_ends()

    def _joined(self) -> bool:
        return bool(self._consumer.group_metadata().state == MemberState.STABLE)

    def _deliver(self, records: Mapping[TopicPartition, Sequence[Any]]) -> None:
        now = time.time()
        messages = [
            self._partitions[key].read(record, now) for key, taken in records.items() for record in taken
        ]
        if messages:
            self._put(*messages, self._mark(list(records)), waited=self._gather)
        if messages or self._full():
            self._busy_until = now + _BUSY_FOR
        self._pace(busy=now < self._busy_until)

    def _pace(self, *, busy: bool) -> None:
        """While messages flow the broker gathers each batch, since a fetch costs as much CPU as a few frames.

        That wait is short, because a fetch for empty partitions holds up the busy ones behind it.
        """
        config = self._consumer.config
        wait, least = config["fetch_max_wait_ms"], config["fetch_min_bytes"]
        if busy:
            # No more than one partition can give, or each fetch of a backlog would sit out the wait.
            full = min(_GATHER_BYTES, config["max_partition_fetch_bytes"], config["fetch_max_bytes"])
            wait, least = min(wait, round(1000 * self._gather)), max(least, full)
        self._consumer._fetcher.config.update(fetch_max_wait_ms=wait, fetch_min_bytes=least)

    def _mark(self, partitions: Sequence[TopicPartition], **more: Any) -> Mark:
        states = {partition: self._partitions[partition] for partition in partitions}
        return Mark(
            progress=[Progress(state.name, state.reached, state.complete_until) for state in states.values()],
            # With the topic's id, so that an offset of a deleted topic is not taken for one of its successor.
            offsets={
                key: OffsetAndMetadata(state.next_offset, state.topic_id) for key, state in states.items()
            },
            **more,
        )

    def _survey(self) -> None:
        """Learn the partitions, and begin afresh on any topic that has been re-created."""
        self._surveyed_at = time.monotonic()
        for partition, topic_id in topic_ids(self._admin, self._topics).items():
            known = self._partitions.get(partition)
            if known is None:
                name = f"{partition.topic}/{partition.partition}"
                self._partitions[partition] = Partition(name, topic_id, self._floors.get(name, 0.0))
            elif known.topic_id != topic_id:
                self._partitions = {
                    key: state for key, state in self._partitions.items() if key.topic != partition.topic
                }
                self._from_end = False
                raise StreamError(f"the topic {partition.topic!r} was re-created; reading it from its start")
        # The rules wait for every partition, also for those that other replicas have yet to speak of.
        self._put(Mark(progress=[Progress(state.name) for state in self._partitions.values()]))

    def _position(self) -> None:
        """Seek each assigned partition to its first message that is neither committed nor queued."""
        self._survey()
        assigned = list(self._consumer.assignment())
        if any(partition not in self._partitions for partition in assigned):
            raise StreamError("the group has a partition that the broker does not list yet")
        firsts, ends = self._offsets(assigned, OffsetSpec.EARLIEST), self._offsets(assigned)
        gaps = []
        for partition in assigned:
            state = self._partitions[partition]
            offset = max(state.next_offset, self._committed_offset(partition))
            if offset > ends[partition]:
                log.error(
                    "the group's offset is past the partition's end, as after a restore; "
                    f"reading from its {'end' if self._from_end else 'start'}",
                    feed=state.name,
                    offset=offset,
                    end=ends[partition],
                )
                offset = -1
            if offset < 0 and self._from_end:
                offset = ends[partition]
            elif 0 <= offset < firsts[partition]:
                gaps.append(Gap(state.name, offset, firsts[partition]))
            offset = max(offset, firsts[partition])
            self._consumer.seek(partition, offset)
            state.next_offset = offset
        self._put(self._mark(assigned, gaps=gaps))
        log.info(
            "reading", group=self._group, partitions=sorted(self._partitions[key].name for key in assigned)
        )

    def _committed_offset(self, partition: TopicPartition) -> int:
        found = self._consumer.committed(partition, metadata=True, timeout_ms=_TIMEOUT_MS)
        if found is None or found.metadata not in ("", None, self._partitions[partition].topic_id):
            return -1
        return int(found.offset)

    def _offsets(
        self, partitions: Sequence[TopicPartition], which: OffsetSpec = OffsetSpec.LATEST
    ) -> dict[TopicPartition, int]:
        """On the consumer's connection the answer would wait behind a fetch.

        An end counts the messages behind another producer's open transaction, which are still to come.
        """
        found = self._admin.list_partition_offsets(dict.fromkeys(partitions, which))
        return {partition: answer.offset for partition, answer in found.items()}

    def _check_ends(self) -> None:
        """poll() returns nothing both when all is read and when the broker is down. Asking tells them apart."""
        if time.monotonic() - self._surveyed_at > _CHECK_TOPICS_EVERY:
            self._survey()
        assigned = list(self._consumer.assignment())
        asked_at = time.time()
        ends = self._offsets(assigned)
        self._checked_at = time.monotonic()
        lag = 0
        for partition, end in ends.items():
            state = self._partitions[partition]
            # The consumer's own position has passed transaction markers, which poll() does not return.
            offset = self._consumer.position(partition, _TIMEOUT_MS) or state.next_offset
            if state.goal is None or offset >= end:
                state.goal = asked_at, end
            state.advance(offset)
            lag += max(0, end - offset)
        drained = self._report_drained and not lag and self._others_drained(assigned)
        self._put(self._mark(assigned, lag=lag, drained=drained))

    def _others_drained(self, assigned: Sequence[TopicPartition]) -> bool:
        """Another replica may die before it finishes, and leave its partitions to this one."""
        self._survey()
        ends = self._offsets([partition for partition in self._partitions if partition not in assigned])
        return all(self._committed_offset(partition) >= end for partition, end in ends.items())

    def _owned_offsets(self) -> dict[TopicPartition, OffsetAndMetadata]:
        """What is stored of a partition that has moved on is committed by its new owner, after a replay."""
        assigned = self._consumer.assignment()
        return {partition: offset for partition, offset in self._stored.items() if partition in assigned}

    def _send_offsets(self) -> None:
        def retry_if_refused(_: object, response: object) -> None:
            if isinstance(response, Exception):
                self._committed = {}

        if (offsets := self._owned_offsets()) and offsets != self._committed:
            self._committed = offsets
            self._consumer.commit_async(offsets, retry_if_refused)
