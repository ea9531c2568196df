"""Usual names for tables, narrower frames, views of channels and alerts, and the state of each source's baselines."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

from oddframe_migrations.steps_0002 import frames, marks, meta, views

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
    ("sources", "retired_at", sa.DateTime(timezone=True)),
    ("alerts", "ending", sa.Text()),
    ("alerts", "missed", sa.JSON().with_variant(JSONB(), "postgresql")),
]
FILLED = [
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
    marks.create()
    _order_outbox()
    for statement in FILLED:
        op.execute(statement)
    op.create_table(
        "channels",
        sa.Column("slot", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
    )
    frames.copy()
    views.create()
    frames.finish()
    meta.roll_up()
