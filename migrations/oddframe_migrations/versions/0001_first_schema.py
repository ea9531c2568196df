"""The first schema."""

import uuid

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
JSON = sa.JSON().with_variant(JSONB(), "postgresql")
TIME = sa.DateTime(timezone=True)

FRAME_SCORES = """
CREATE VIEW frame_scores AS
SELECT sources.name AS source, event_time, nll, complexity, s, surprise,
    CASE WHEN origin_partition >= 0 THEN origin END AS kafka_topic,
    CASE WHEN origin_partition >= 0 THEN origin_partition END AS kafka_partition,
    CASE WHEN origin_partition >= 0 THEN origin_offset END AS kafka_offset,
    CASE WHEN origin_partition < 0 THEN origin END AS file,
    frames.id AS frame, item, message_id, meta, baseline, stored_at, width, height,
    png, jpeg2000, jpegxl, webp, detail_nll, detail_complexity, detail_s
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'scored'
"""

FRAME_REJECTS = """
CREATE VIEW frame_rejects AS
SELECT sources.name AS source, event_time, error,
    CASE WHEN origin_partition >= 0 THEN origin END AS kafka_topic,
    CASE WHEN origin_partition >= 0 THEN origin_partition END AS kafka_partition,
    CASE WHEN origin_partition >= 0 THEN origin_offset END AS kafka_offset,
    CASE WHEN origin_partition < 0 THEN origin END AS file,
    frames.id AS frame, item, message_id, meta, stored_at
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'rejected'
"""


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("fired_frame", sa.BigInteger()),
        sa.Column("frames", JSON, nullable=False),
        sa.Column("also", JSON, nullable=False),
        sa.Column("resolved_at", TIME),
        sa.Column("resolved_frame", sa.BigInteger()),
        sa.Column("first_rule", sa.Text(), nullable=False),
        sa.Column("told", JSON, nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("acknowledged_at", TIME),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alerts_open", "alerts", ["resolved_at"])
    op.create_index("alerts_source", "alerts", ["source", "started_at"])
    op.create_index("alerts_time", "alerts", ["started_at"])
    op.create_table(
        "baselines",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("summary", JSON, nullable=False),
        sa.Column("norms", JSON, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_table(
        "episodes",
        sa.Column("source_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("ended_at", TIME, nullable=False),
        sa.Column("frames", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("source_id", "started_at"),
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", JSON, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "feeds",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("reached", TIME, nullable=False),
        sa.Column("complete_until", TIME, nullable=False),
        sa.Column("touched_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "files",
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_table(
        "frames",
        sa.Column("id", ID, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("event_time", TIME, nullable=False),
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.Column("arrived_at", TIME, nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("origin_partition", sa.Integer(), nullable=False),
        sa.Column("origin_offset", sa.BigInteger(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("message_id", sa.Text()),
        sa.Column("meta", JSON),
        sa.Column("error", sa.Text()),
        sa.Column("baseline", sa.Text()),
        sa.Column("surprise", sa.Double()),
        sa.Column("nll", sa.Double()),
        sa.Column("complexity", sa.Double()),
        sa.Column("s", sa.Double()),
        sa.Column("png", sa.Double()),
        sa.Column("jpeg2000", sa.Double()),
        sa.Column("jpegxl", sa.Double()),
        sa.Column("webp", sa.Double()),
        sa.Column("detail_nll", sa.Double()),
        sa.Column("detail_complexity", sa.Double()),
        sa.Column("detail_s", sa.Double()),
        sa.Column("detail_png", sa.Double()),
        sa.Column("detail_jpeg2000", sa.Double()),
        sa.Column("detail_jpegxl", sa.Double()),
        sa.Column("detail_webp", sa.Double()),
        sa.Column("signals", sa.LargeBinary()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("digest", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "frames_message",
        "frames",
        ["message_id"],
        sqlite_where=sa.text("message_id IS NOT NULL"),
        postgresql_where=sa.text("message_id IS NOT NULL"),
    )
    op.create_index(
        "frames_position",
        "frames",
        ["origin", "origin_partition", "origin_offset", "item", "stamp"],
        unique=True,
    )
    op.create_index("frames_s", "frames", ["source_id", "hour", "s", "event_time", "id"])
    op.create_index("frames_surprise", "frames", ["source_id", "hour", "surprise", "event_time", "id"])
    op.create_index("frames_time", "frames", ["source_id", "event_time"])
    op.create_table(
        "gaps",
        sa.Column("feed", sa.Text(), nullable=False),
        sa.Column("first_offset", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("next_offset", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("noticed_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("feed", "first_offset", "next_offset"),
    )
    op.create_table(
        "hours",
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("scored", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("warming", sa.BigInteger(), nullable=False),
        sa.Column("sum_surprise", sa.Double(), nullable=False),
        sa.Column("sum_s", sa.Double(), nullable=False),
        sa.Column("max_surprise", sa.Double()),
        sa.Column("max_s", sa.Double()),
        sa.PrimaryKeyConstraint("period", "source_id"),
    )
    op.create_index("hours_source", "hours", ["source_id", "period"])
    op.create_table(
        "minutes",
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("scored", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("warming", sa.BigInteger(), nullable=False),
        sa.Column("sum_surprise", sa.Double(), nullable=False),
        sa.Column("sum_s", sa.Double(), nullable=False),
        sa.Column("max_surprise", sa.Double()),
        sa.Column("max_s", sa.Double()),
        sa.PrimaryKeyConstraint("period", "source_id"),
    )
    op.create_index("minutes_source", "minutes", ["source_id", "period"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("alerts", JSON, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "pending",
        sa.Column("frame_id", ID, autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("arrived_at", TIME, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("frame_id"),
    )
    op.create_index("pending_order", "pending", ["arrived_at", "frame_id"])
    op.create_table(
        "pictures",
        sa.Column("frame_id", ID, autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("event_time", TIME, nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.Column("normal", sa.Boolean(), nullable=False),
        sa.Column("worth", sa.Double(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("heat", sa.LargeBinary(), nullable=False),
        sa.Column("image", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("frame_id"),
    )
    op.create_index("pictures_source", "pictures", ["source_id", "normal", "event_time"])
    op.create_index("pictures_worth", "pictures", ["worth", "size", "stored_at"])
    op.create_table(
        "samples",
        sa.Column("frame_id", ID, autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("event_time", TIME, nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("frame_id"),
    )
    op.create_index("samples_source", "samples", ["source_id", "event_time", "frame_id"])
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("baselines", JSON, nullable=False),
        sa.Column("given", sa.Text()),
        sa.Column("learning", sa.Text()),
        sa.Column("fit_lease_until", TIME),
        sa.Column("problem", sa.Text()),
        sa.Column("muted_until", TIME),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("baselines", JSON, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("withdrawn_at", TIME),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "watches",
        sa.Column("source_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("last_seen", TIME, nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("episode", JSON),
        sa.PrimaryKeyConstraint("source_id"),
    )
    op.execute(FRAME_SCORES)
    op.execute(FRAME_REJECTS)
    facts = sa.table("facts", sa.column("name"), sa.column("value", JSON))
    op.bulk_insert(facts, [{"name": "identity", "value": f"oddframe-{uuid.uuid4().hex[:12]}"}])
