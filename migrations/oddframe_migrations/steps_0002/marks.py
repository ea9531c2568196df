"""Frames that people have marked, and what odd frames would add to the reference."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB


def create() -> None:
    key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "marks",
        sa.Column("frame_id", key, primary_key=True, autoincrement=False),
        sa.Column("source_id", sa.Integer, nullable=False),
        sa.Column("event_time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("alert_id", sa.Text),
        sa.Column("marked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("baseline", sa.Text),
        sa.Column("channels", sa.JSON().with_variant(JSONB(), "postgresql"), nullable=False),
        sa.Column("width", sa.Integer),
        sa.Column("height", sa.Integer),
        sa.Column("digest", sa.BigInteger),
        sa.Column("code", sa.LargeBinary),
        sa.Column("example", sa.LargeBinary),
    )
    op.create_index("marks_source", "marks", ["source_id", "marked_at"])
    op.create_index("marks_alert", "marks", ["alert_id"])
    op.create_table(
        "examples",
        sa.Column("frame_id", key, primary_key=True, autoincrement=False),
        sa.Column("source_id", sa.Integer, nullable=False),
        sa.Column("event_time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_index("examples_source", "examples", ["source_id", "frame_id"])
