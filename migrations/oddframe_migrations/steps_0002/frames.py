"""Copies the frames into a narrower table, and on SQLite turns all times into integers."""

import functools
import hashlib
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

TIME = sa.DateTime(timezone=True)
LENGTHS = [view + name for view in ("", "detail_") for name in ("png", "jpeg2000", "jpegxl", "webp")]
BYTES_PER_BIT = 32 * 32 * 3 // 8
OLD_INDEXES = ("frames_message", "frames_position", "frames_s", "frames_surprise", "frames_time")


def _columns() -> list[sa.Column[Any]]:
    required = functools.partial(sa.Column, nullable=False)
    return [
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(required(name, TIME) for name in ("event_time", "arrived_at", "stored_at")),
        *(required(name, sa.BigInteger) for name in ("origin_offset", "salted_stamp")),
        sa.Column("digest", sa.BigInteger),
        *(sa.Column(name, sa.Double) for name in ("surprise", "s", "nll", "detail_nll")),
        *(required(name, sa.Integer) for name in ("source_id", "hour", "origin_partition", "item")),
        *(
            sa.Column(name, sa.Integer)
            for name in ("origin_id", "baseline_id", "reason_id", "width", "height")
        ),
        *(sa.Column(name, sa.SmallInteger) for name in LENGTHS),
        *(required(name, sa.SmallInteger) for name in ("input", "status")),
        *(sa.Column(name, sa.Boolean) for name in ("episodic", "collected")),
        *(sa.Column(name, sa.Text) for name in ("path", "message_id", "error")),
        sa.Column("signals", sa.LargeBinary),
        sa.Column("meta", sa.JSON().with_variant(JSONB(), "postgresql")),
        sa.Column("code", sa.LargeBinary),
    ]


def _microseconds(column: str) -> str:
    """From SQLAlchemy's text for a time. SQLite's own functions would round it to milliseconds."""
    seconds = f"CAST(strftime('%s', substr({column}, 1, 19)) AS INTEGER)"
    return f"{seconds} * 1000000 + CAST(substr({column}, 21, 6) AS INTEGER)"


def _salted(stamp: int, origin: str) -> int:
    digest = hashlib.md5(origin.encode(), usedforsecurity=False).digest()
    return stamp ^ int.from_bytes(digest[:8], signed=True)


def _set_aside(sqlite: bool) -> None:
    for index in OLD_INDEXES:
        op.drop_index(index)
    if sqlite:
        # Otherwise the views, with any of the user's own, would follow the old table.
        op.execute("PRAGMA legacy_alter_table = ON")
        for table in ("frames", "files"):
            op.rename_table(table, f"old_{table}")
        op.execute("PRAGMA legacy_alter_table = OFF")
    else:
        op.rename_table("frames", "old_frames")
        op.execute("ALTER INDEX frames_pkey RENAME TO old_frames_pkey")
        op.execute("ALTER SEQUENCE frames_id_seq RENAME TO old_frames_id_seq")


def copy() -> None:
    """Leaves `old_frames`, which cannot be dropped before the views have left it."""
    connection = op.get_bind()
    sqlite = connection.dialect.name == "sqlite"
    _set_aside(sqlite)
    op.create_table(
        "names",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
    )
    op.create_index("names_name", "names", ["name"])
    op.execute("INSERT INTO names (name) SELECT DISTINCT baseline FROM old_frames WHERE baseline IS NOT NULL")
    op.execute(
        """INSERT INTO names (name) SELECT DISTINCT origin FROM old_frames WHERE origin_partition >= 0
        EXCEPT SELECT name FROM names"""
    )
    frames = op.create_table("frames", *_columns(), sqlite_autoincrement=True)
    values = {name: name for name in frames.c.keys() if name not in ("reason_id", "collected", "code")}  # noqa: SIM118
    values |= {name: f"CAST(round({name} * {BYTES_PER_BIT}) AS INTEGER)" for name in LENGTHS}
    values |= {
        "input": "CASE WHEN origin_partition < 0 THEN 1 ELSE 0 END",
        "status": "CASE status WHEN 'scored' THEN 0 WHEN 'rejected' THEN 1 WHEN 'skipped' THEN 2 ELSE 3 END",
        "path": "CASE WHEN origin_partition < 0 THEN origin END",
        "origin_id": "(SELECT names.id FROM names WHERE name = origin AND origin_partition >= 0)",
        "baseline_id": "(SELECT names.id FROM names WHERE name = baseline)",
        "episodic": "source_id IN (SELECT source_id FROM rule_states WHERE episode IS NOT NULL)",
        "salted_stamp": "stamp # CAST(CAST('x' || left(md5(origin), 16) AS bit(64)) AS bigint)",
    }
    if sqlite:
        driver: Any = connection.connection.driver_connection
        driver.create_function("salted", 2, _salted)
        values["salted_stamp"] = "salted(stamp, origin)"
        values |= {name: _microseconds(name) for name in ("event_time", "arrived_at", "stored_at")}
    op.execute(
        f"INSERT INTO frames ({', '.join(values)}) SELECT {', '.join(values.values())} FROM old_frames"
    )
    # Alerts name frames that have expired, so no id may be given again.
    if sqlite:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'frames'")
        op.execute(
            "INSERT INTO sqlite_sequence SELECT 'frames', seq FROM sqlite_sequence WHERE name = 'old_frames'"
        )
        _copy_files()
        _convert_times()
    else:
        op.execute("SELECT setval('frames_id_seq', last_value, is_called) FROM old_frames_id_seq")


def _copy_files() -> None:
    """With a rowid, each path is stored a second time in the key's index."""
    op.create_table(
        "files",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO files SELECT path, stamp FROM old_files ORDER BY path")
    op.drop_table("old_files")


def _convert_times() -> None:
    # By name, since the file may hold tables of the user's own.
    times = {
        "alerts": ("started_at", "resolved_at", "acknowledged_at"),
        "baselines": ("created_at",),
        "episodes": ("started_at", "ended_at"),
        "gaps": ("noticed_at",),
        "outbox": ("created_at", "due_at"),
        "pending": ("arrived_at", "due_at"),
        "pictures": ("event_time", "stored_at"),
        "rule_states": ("last_seen",),
        "samples": ("event_time",),
        "sources": ("created_at", "muted_until"),
        "versions": ("created_at", "withdrawn_at"),
        "watermarks": ("reached", "complete_until", "touched_at"),
    }
    for table, columns in times.items():
        op.execute(f"UPDATE {table} SET {', '.join(f'{name} = {_microseconds(name)}' for name in columns)}")


def finish() -> None:
    op.drop_table("old_frames")
    position = ["origin_partition", "origin_offset", "item", "salted_stamp"]
    op.create_index("frames_position", "frames", position, unique=True)
    op.create_index("frames_time", "frames", ["source_id", "event_time"])
    for score in ("surprise", "s"):
        columns = ["source_id", "hour", score, "event_time"]
        op.create_index(f"frames_{score}", "frames", columns, postgresql_include=["id"])
    for name, column, rows in (
        ("frames_digest", "digest", sa.text("NOT episodic")),
        ("frames_message", "message_id", sa.text("message_id IS NOT NULL")),
    ):
        op.create_index(name, "frames", [column], sqlite_where=rows, postgresql_where=rows)
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ANALYZE frames")
