"""The schema. A change here needs a migration, and `schema.REVISION` set to it."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from oddframe.store.columns import Length, OneOf
from oddframe.store.columns import Time as Time

COMPRESSORS = ("png", "jpeg2000", "jpegxl", "webp")
HOUR = 3600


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

# Two replicas may each add a name. That does no harm, and with a unique key one would wait for the other.
names = Table(
    "names",
    SCHEMA,
    Column("id", Integer, primary_key=True),
    _required("name", Text),
    Index("names_name", "name"),
)

# What the view `frame_channels` knows of `detectors.channels`. Each upgrade of the schema writes it anew.
channels = Table(
    "channels",
    SCHEMA,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("unit", Text),
)


def _partial(name: str, column: str, rows: str) -> Index:
    return Index(name, column, sqlite_where=text(rows), postgresql_where=text(rows))


# The widest columns come first, since PostgreSQL pads each to a multiple of its width.
frames = Table(
    "frames",
    SCHEMA,
    Column("id", Id, primary_key=True),
    *(_required(name, Time) for name in ("event_time", "arrived_at", "stored_at")),
    _required("origin_offset", BigInteger),
    # See `frames.salted`.
    _required("salted_stamp", BigInteger),
    Column("digest", BigInteger),
    *(Column(name, Double) for name in ("surprise", "s", "nll", "detail_nll")),
    *(_required(name, Integer) for name in ("source_id", "hour", "origin_partition", "item")),
    # In `names`. A file's origin is its own, and is in `path`.
    *(Column(name, Integer) for name in ("origin_id", "baseline_id", "reason_id")),
    *(Column(name, Integer) for name in ("width", "height")),
    *(Column(view + name, Length) for view in ("", "detail_") for name in COMPRESSORS),
    _required("input", OneOf(("kafka", "file", "camera"))),
    _required("status", OneOf(("scored", "rejected", "skipped", "warming"))),
    # It is a camera's, so `top` goes by its episode and never looks for its copies.
    Column("episodic", Boolean),
    # Its source's first baseline was learnt from it, so it was scored only afterwards.
    Column("collected", Boolean),
    Column("path", Text),
    Column("message_id", Text),
    Column("error", Text),
    Column("signals", LargeBinary),
    Column("meta", Json),
    Column("code", LargeBinary),
    Index("frames_position", "origin_partition", "origin_offset", "item", "salted_stamp", unique=True),
    Index("frames_time", "source_id", "event_time"),
    # On SQLite, each index ends with the id anyway.
    Index("frames_surprise", "source_id", "hour", "surprise", "event_time", postgresql_include=["id"]),
    Index("frames_s", "source_id", "hour", "s", "event_time", postgresql_include=["id"]),
    _partial("frames_digest", "digest", "NOT episodic"),
    _partial("frames_message", "message_id", "message_id IS NOT NULL"),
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

# A mark outlasts its frame's row, so it holds all that the agent and `evaluate` need of that.
marks = Table(
    "marks",
    SCHEMA,
    Column("frame_id", Id, primary_key=True, autoincrement=False),
    _required("source_id", Integer),
    _required("event_time", Time),
    _required("label", Text),
    # Set where it was marked as one of an alert's frames.
    Column("alert_id", Text),
    _required("marked_at", Time),
    Column("baseline", Text),
    _required("channels", Json),
    Column("width", Integer),
    Column("height", Integer),
    Column("digest", BigInteger),
    Column("code", LargeBinary),
    Column("example", LargeBinary),
    Index("marks_source", "source_id", "marked_at"),
    Index("marks_alert", "alert_id"),
)

# A camera's look, or a part's odd patches. Neither can be had later: a live camera's frames are kept nowhere.
examples = Table(
    "examples",
    SCHEMA,
    Column("frame_id", Id, primary_key=True, autoincrement=False),
    _required("source_id", Integer),
    _required("event_time", Time),
    _required("stored_at", Time),
    _required("content", LargeBinary),
    Index("examples_source", "source_id", "frame_id"),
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
files = Table(
    "files",
    SCHEMA,
    Column("path", Text, primary_key=True),
    _required("stamp", BigInteger),
    sqlite_with_rowid=False,
)
