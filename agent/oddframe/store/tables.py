"""The schema. A change here needs a migration, and `schema.REVISION` set to it."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

COMPRESSORS = ("png", "jpeg2000", "jpegxl", "webp")
HOUR = 3600


class Time(TypeDecorator[float]):
    """Epoch seconds in Python, and a UTC timestamp in SQL, where people and Grafana read it."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> float | None:
        return None if value is None else value.replace(tzinfo=value.tzinfo or UTC).timestamp()


# SQLite numbers rows by itself only for a key that is declared INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


SCHEMA = MetaData()

# Single values: the database's identity, the rules in force, how far each top_k rule has come.
metadata = Table("metadata", SCHEMA, Column("name", Text, primary_key=True), _required("value", Json))

sources = Table(
    "sources",
    SCHEMA,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("created_at", Time),
    # The hashes of its present normals.
    _required("baselines", Json),
    # The last baseline given to `run`, so that a restart does not undo what was accepted since.
    Column("given", Text),
    # From here to `problem`: the state of `baselines.lifecycle`.
    Column("version", Integer, nullable=False, server_default="0"),
    Column("phase", Text, nullable=False, server_default="collecting"),
    Column("attempt", Integer, nullable=False, server_default="1"),
    Column("memory", Integer, nullable=False, server_default="0"),
    Column("learning", Text),
    Column("next_origin", Text, key="origin", nullable=False, server_default="learnt"),
    Column("wait_until", Time),
    Column("problem", Text),
    Column("muted_until", Time),
    # No frames are expected of it. One that comes all the same brings it back.
    Column("retired", Boolean, nullable=False, default=False),
    Column("retired_at", Time),
    sqlite_autoincrement=True,
)

baselines = Table(
    "baselines",
    SCHEMA,
    Column("hash", Text, primary_key=True),
    _required("created_at", Time),
    _required("summary", Json),
    _required("reference", Json),
    _required("content", LargeBinary),
)

# Each set of normals that a source has had.
versions = Table(
    "versions",
    SCHEMA,
    Column("id", Integer, primary_key=True),
    _required("source_id", Integer),
    _required("baselines", Json),
    _required("origin", Text),
    _required("created_at", Time),
    Column("withdrawn_at", Time),
    Column("memory", Integer, nullable=False, server_default="0"),
)

frames = Table(
    "frames",
    SCHEMA,
    Column("id", Id, primary_key=True),
    _required("source_id", Integer),
    _required("status", Text),
    _required("event_time", Time),
    _required("hour", Integer),
    _required("arrived_at", Time),
    _required("stored_at", Time),
    Column("input", Text, nullable=False, server_default="kafka"),
    _required("origin", Text),
    _required("origin_partition", Integer),
    _required("origin_offset", BigInteger),
    _required("item", Integer),
    _required("stamp", BigInteger),
    Column("message_id", Text),
    Column("meta", Json),
    Column("error", Text),
    Column("baseline", Text),
    Column("surprise", Double),
    *(
        Column(view + name, Double)
        for view in ("", "detail_")
        for name in ("nll", "complexity", "s", *COMPRESSORS)
    ),
    Column("signals", LargeBinary),
    Column("width", Integer),
    Column("height", Integer),
    Column("digest", BigInteger),
    # Its source's first baseline was learnt from it, so it was scored only afterwards.
    Column("collected", Boolean),
    Column("code", LargeBinary),
    Index("frames_position", "origin", "origin_partition", "origin_offset", "item", "stamp", unique=True),
    Index("frames_time", "source_id", "event_time"),
    Index("frames_surprise", "source_id", "hour", "surprise", "event_time", "id"),
    Index("frames_s", "source_id", "hour", "s", "event_time", "id"),
    Index("frames_digest", "digest"),
    Index(
        "frames_message",
        "message_id",
        sqlite_where=text("message_id IS NOT NULL"),
        postgresql_where=text("message_id IS NOT NULL"),
    ),
    sqlite_autoincrement=True,
)

# Frames that the rules have yet to see. A cursor on frames.id would skip rows, since PostgreSQL commits
# sequence values out of order.
pending = Table(
    "pending",
    SCHEMA,
    Column("frame_id", Id, primary_key=True, autoincrement=False),
    _required("source_id", Integer),
    # For an unkeyed source, later by up to `frames.LATENESS`, which puts its frames in event time.
    _required("arrived_at", Time),
    # When it stops waiting for slower partitions.
    _required("due_at", Time),
    # It has been counted once already, as warming.
    _required("again", Boolean),
    Index("pending_order", "arrived_at", "frame_id"),
)

# What the rules remember of each source.
rule_states = Table(
    "rule_states",
    SCHEMA,
    Column("source_id", Integer, primary_key=True, autoincrement=False),
    _required("last_seen", Time),
    _required("state", LargeBinary),
    Column("episode", Json),
)


def _rollup(name: str) -> Table:
    return Table(
        name,
        SCHEMA,
        # Whole minutes or hours since the epoch.
        Column("period", Integer, primary_key=True, autoincrement=False),
        Column("source_id", Integer, primary_key=True, autoincrement=False),
        *(_required(status, BigInteger) for status in ("scored", "rejected", "skipped", "warming")),
        _required("sum_surprise", Double),
        _required("sum_s", Double),
        Column("max_surprise", Double),
        Column("max_s", Double),
        Index(f"{name}_source", "source_id", "period"),
    )


minutes = _rollup("minutes")
hours = _rollup("hours")

# The fields that frames' `meta` has had.
meta_fields = Table("meta_fields", SCHEMA, Column("name", Text, primary_key=True))

# Like `hours`, for each value of each field.
meta_hours = Table(
    "meta_hours",
    SCHEMA,
    Column("period", Integer, primary_key=True, autoincrement=False),
    # A hash of the field's name and value.
    Column("term", Integer, primary_key=True, autoincrement=False),
    Column("source_id", Integer, primary_key=True, autoincrement=False),
    _required("scored", Integer),
    _required("max_surprise", Double),
    _required("max_s", Double),
    sqlite_with_rowid=False,
)

# Runs of neighbouring frames that show one thing. A frame that is in none stands alone.
episodes = Table(
    "episodes",
    SCHEMA,
    Column("source_id", Integer, primary_key=True, autoincrement=False),
    Column("started_at", Time, primary_key=True),
    _required("ended_at", Time),
    _required("frames", Integer),
)

# The views of frames that wait for a baseline.
samples = Table(
    "samples",
    SCHEMA,
    Column("frame_id", Id, primary_key=True, autoincrement=False),
    _required("source_id", Integer),
    _required("event_time", Time),
    _required("preprocessing", Text),
    _required("content", LargeBinary),
    Column("attempt", Integer, nullable=False, server_default="1"),
    Column("unscored", Boolean, nullable=False, server_default=false()),
    Column("holder", Text, nullable=False, server_default=""),
    Index("samples_source", "source_id", "event_time", "frame_id"),
    Index("samples_tally", "source_id", "attempt", "holder", "unscored"),
)

# The healthy looks that each camera has shown.
looks = Table(
    "looks",
    SCHEMA,
    Column("id", Id, primary_key=True),
    _required("source_id", Integer),
    _required("memory", Integer),
    # In epoch seconds, exactly as its monitor knows it.
    _required("time", Double),
    _required("novelty", Double),
    # Its frame and that frame's views, to refit the model from. A look that came with a baseline has neither.
    Column("frame_id", BigInteger),
    Column("fitted", Boolean, nullable=False, default=False),
    Column("preprocessing", Text),
    Column("views", LargeBinary),
    _required("content", LargeBinary),
    Index("looks_memory", "source_id", "memory", "time", unique=True),
    sqlite_autoincrement=True,
)

monitors = Table(
    "monitors",
    SCHEMA,
    Column("source_id", Integer, primary_key=True, autoincrement=False),
    Column("memory", Integer, primary_key=True, autoincrement=False),
    _required("revision", Integer),
    _required("fixed_view", Boolean),
    # Empty where no pixel may be stored.
    _required("state", LargeBinary),
)

pictures = Table(
    "pictures",
    SCHEMA,
    Column("frame_id", Id, primary_key=True, autoincrement=False),
    _required("source_id", Integer),
    _required("event_time", Time),
    _required("stored_at", Time),
    # Kept to show what the source normally looks like.
    _required("normal", Boolean),
    # Over budget, the lowest goes first.
    _required("worth", Double),
    _required("size", Integer),
    # 32×32 bytes, row by row.
    _required("heat", LargeBinary),
    _required("image", LargeBinary),
    Index("pictures_source", "source_id", "normal", "event_time"),
    Index("pictures_worth", "worth", "size", "stored_at"),
)

alerts = Table(
    "alerts",
    SCHEMA,
    Column("id", Text, primary_key=True),
    _required("rule", Text),
    _required("kind", Text),
    Column("source", Text),
    _required("started_at", Time),
    _required("reason", Text),
    _required("evidence", Text),
    Column("fired_frame", BigInteger),
    _required("frames", Json),
    _required("also", Json),
    Column("resolved_at", Time),
    Column("resolved_frame", BigInteger),
    # `rule` may change to a more telling one; what receivers know the alert by must not.
    _required("first_rule", Text),
    # The receivers that have been told that it fired.
    _required("notified", Json),
    # Its source was muted when it fired.
    _required("held", Boolean),
    Column("acknowledged_at", Time),
    # Its source's `memory` when it fired. If that has changed by its end, someone has said what is normal.
    Column("memory", Integer, nullable=False, server_default="0"),
    Column("ending", Text),
    # The receivers whose notification of its firing was given up.
    Column("missed", Json),
    Index("alerts_time", "started_at"),
    Index("alerts_source", "source", "started_at"),
    Index("alerts_open", "resolved_at"),
)

outbox = Table(
    "outbox",
    SCHEMA,
    Column("id", Text, primary_key=True),
    _required("receiver", Text),
    _required("state", Text),
    _required("alerts", Json),
    _required("created_at", Time),
    _required("due_at", Time),
    _required("attempts", Integer),
    Column("error", Text),
    # Its place in the queue. The parts of a notification that was split share one.
    Column("place", BigInteger, nullable=False, server_default="0"),
)

# The receivers whose last delivery failed.
failures = Table(
    "failures",
    SCHEMA,
    Column("receiver", Text, primary_key=True),
    _required("since", Time),
    _required("error", Text),
    # It asked to be left alone until then.
    Column("not_before", Time),
)

# How far each partition or folder has been stored; see `records.Progress`.
watermarks = Table(
    "watermarks",
    SCHEMA,
    Column("name", Text, primary_key=True),
    _required("reached", Time),
    _required("complete_until", Time),
    _required("touched_at", Time),
)

# Offsets that the broker no longer had when the agent came to them.
gaps = Table(
    "gaps",
    SCHEMA,
    Column("feed", Text, primary_key=True),
    Column("first_offset", BigInteger, primary_key=True, autoincrement=False),
    Column("next_offset", BigInteger, primary_key=True, autoincrement=False),
    _required("noticed_at", Time),
)

# The files that have rows. It outlasts retention, which would otherwise have old files scored again.
files = Table("files", SCHEMA, Column("path", Text, primary_key=True), _required("stamp", BigInteger))
