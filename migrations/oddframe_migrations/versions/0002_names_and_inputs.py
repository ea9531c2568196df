"""Usual names for tables, each frame's kind of input, and the explicit state of each source's baselines."""

import zlib
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

TABLES = {"facts": "metadata", "feeds": "watermarks", "watches": "rule_states"}
COLUMNS = [
    ("baselines", "norms", "reference"),
    ("samples", "recipe", "preprocessing"),
    ("alerts", "told", "notified"),
    ("sources", "fit_lease_until", "wait_until"),
]
ADDED: list[tuple[str, str, Any, Any]] = [
    ("frames", "input", sa.Text(), "kafka"),
    ("sources", "version", sa.Integer(), "0"),
    ("sources", "phase", sa.Text(), "collecting"),
    ("sources", "attempt", sa.Integer(), "1"),
    ("sources", "next_origin", sa.Text(), "learnt"),
    ("sources", "memory", sa.Integer(), "0"),
    ("versions", "memory", sa.Integer(), "0"),
    ("samples", "attempt", sa.Integer(), "1"),
    ("samples", "unscored", sa.Boolean(), sa.false()),
    ("samples", "holder", sa.Text(), ""),
    ("alerts", "memory", sa.Integer(), "0"),
    ("outbox", "place", sa.BigInteger(), "0"),
]
NULLABLE: list[tuple[str, str, Any]] = [
    ("frames", "collected", sa.Boolean()),
    ("frames", "code", sa.LargeBinary()),
    ("sources", "retired_at", sa.DateTime(timezone=True)),
    ("alerts", "ending", sa.Text()),
    ("alerts", "missed", sa.JSON().with_variant(JSONB(), "postgresql")),
]
FILLED = [
    "UPDATE frames SET input = 'file' WHERE origin_partition < 0",
    """UPDATE sources SET version = (SELECT count(*) FROM versions WHERE source_id = sources.id AND id <=
        (SELECT max(id) FROM versions WHERE source_id = sources.id AND withdrawn_at IS NULL))""",
    "UPDATE sources SET wait_until = NULL",
    "UPDATE sources SET phase = 'active' WHERE learning IS NULL",
    "UPDATE sources SET next_origin = 'accepted' WHERE CAST(baselines AS TEXT) <> '[]'",
    "UPDATE samples SET unscored = EXISTS (SELECT 1 FROM frames WHERE id = frame_id AND status = 'warming')",
    # Pixels that their frame, their source or their use has left behind.
    """DELETE FROM samples WHERE NOT EXISTS (SELECT 1 FROM frames WHERE id = frame_id) OR EXISTS
        (SELECT 1 FROM sources WHERE id = source_id AND (retired OR learning IS NULL AND NOT unscored))""",
]

PLACE = """
    CASE WHEN input = 'kafka' THEN origin END AS kafka_topic,
    CASE WHEN input = 'kafka' THEN origin_partition END AS kafka_partition,
    CASE WHEN input = 'kafka' THEN origin_offset END AS kafka_offset,
    CASE WHEN input = 'file' THEN origin END AS file,
    frames.id AS frame, item, message_id, meta"""
VIEWS = {
    "frame_scores": f"""
SELECT sources.name AS source, event_time, nll, complexity, s, surprise, {PLACE}, baseline, stored_at, width, height,
    png, jpeg2000, jpegxl, webp, detail_nll, detail_complexity, detail_s, code IS NOT NULL AS pretrained
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'scored'""",
    "frame_rejects": f"""
SELECT sources.name AS source, event_time, error, {PLACE}, stored_at
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'rejected'""",
}


def _create_memories() -> None:
    op.create_table(
        "looks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("memory", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("novelty", sa.Double(), nullable=False),
        sa.Column("frame_id", sa.BigInteger()),
        sa.Column("fitted", sa.Boolean(), nullable=False),
        sa.Column("preprocessing", sa.Text()),
        sa.Column("views", sa.LargeBinary()),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("looks_memory", "looks", ["source_id", "memory", "time"], unique=True)
    op.create_table(
        "monitors",
        sa.Column("source_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("memory", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("fixed_view", sa.Boolean(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
    )


def _create_failures() -> None:
    op.create_table(
        "failures",
        sa.Column("receiver", sa.Text(), primary_key=True),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True)),
    )


def _index_meta() -> None:
    """As `oddframe.store.meta` does for new frames. Those that are pending get their turn there."""
    fields = op.create_table("meta_fields", sa.Column("name", sa.Text(), primary_key=True))
    cells = op.create_table(
        "meta_hours",
        *(
            sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False)
            for name in ("period", "term", "source_id")
        ),
        sa.Column("scored", sa.Integer(), nullable=False),
        sa.Column("max_surprise", sa.Double(), nullable=False),
        sa.Column("max_s", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    connection, names = op.get_bind(), set()
    query = sa.text(
        """SELECT meta, surprise, s, EXISTS (SELECT 1 FROM pending WHERE frame_id = id) FROM frames
        WHERE source_id = :source AND hour = :hour AND meta IS NOT NULL"""
    ).columns(meta=sa.JSON)
    places = sa.text("SELECT DISTINCT hour, source_id FROM frames WHERE meta IS NOT NULL")
    for hour, source in connection.execute(places).all():
        peaks: dict[int, tuple[int, float, float]] = {}
        for meta, surprise, s, pending in connection.execute(query, {"source": source, "hour": hour}):
            pairs = [
                (name, int(each) if isinstance(each, float) and each.is_integer() else each)
                for name, value in meta.items()
                for each in (value if isinstance(value, list) else [value])
                if isinstance(each, str | int | float)
            ]
            names.update(name for name, _ in pairs)
            if surprise is None or pending:
                continue
            for term in {zlib.crc32(f"{name}={value}".encode()) - 2**31 for name, value in pairs}:
                count, *best = peaks.get(term, (0, surprise, s))
                peaks[term] = count + 1, max(best[0], surprise), max(best[1], s)
        rows = [(hour, term, source, *values) for term, values in peaks.items()]
        op.bulk_insert(cells, [dict(zip(cells.c.keys(), row, strict=True)) for row in rows])
    op.bulk_insert(fields, [{"name": name} for name in names])


def _order_outbox() -> None:
    """By the alerts' own times, which puts each resolution after its firing. `created_at` would not."""

    def moment(row: Any) -> tuple[str, str]:
        if row.state == "firing":
            return min(alert["started_at"] for alert in row.alerts), row.state
        return max(alert["resolved_at"] for alert in row.alerts), row.state

    outbox = sa.table("outbox", *map(sa.column, ("id", "state", "place")), sa.column("alerts", sa.JSON))
    for place, row in enumerate(sorted(op.get_bind().execute(outbox.select()), key=moment)):
        op.execute(outbox.update().where(outbox.c.id == row.id).values(place=place))


def upgrade() -> None:
    for old, new in TABLES.items():
        op.rename_table(old, new)
    for table, old, new in COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    for table, name, kind, default in ADDED:
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    for table, name, kind in NULLABLE:
        op.add_column(table, sa.Column(name, kind))
    op.create_index("samples_tally", "samples", ["source_id", "attempt", "holder", "unscored"])
    _create_memories()
    _create_failures()
    _order_outbox()
    _index_meta()
    op.create_index("frames_digest", "frames", ["digest"])
    for statement in FILLED:
        op.execute(statement)
    for name, query in VIEWS.items():
        # On PostgreSQL, users' grants and views of their own depend on these, and would not survive a drop.
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
