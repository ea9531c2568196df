"""Tables take the field's usual names, and each frame says which kind of input it came from."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TABLES = {"facts": "metadata", "feeds": "watermarks", "watches": "rule_states"}
COLUMNS = [
    ("baselines", "norms", "reference"),
    ("samples", "recipe", "preprocessing"),
    ("alerts", "told", "notified"),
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
    png, jpeg2000, jpegxl, webp, detail_nll, detail_complexity, detail_s
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'scored'""",
    "frame_rejects": f"""
SELECT sources.name AS source, event_time, error, {PLACE}, stored_at
FROM frames JOIN sources ON sources.id = frames.source_id
WHERE status = 'rejected'""",
}


def upgrade() -> None:
    for old, new in TABLES.items():
        op.rename_table(old, new)
    for table, old, new in COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    op.add_column("frames", sa.Column("input", sa.Text(), nullable=False, server_default="kafka"))
    op.execute("UPDATE frames SET input = 'file' WHERE origin_partition < 0")
    for name, query in VIEWS.items():
        # On PostgreSQL, users' grants and views of their own depend on these, and would not survive a drop.
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
