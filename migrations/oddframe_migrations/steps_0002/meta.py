"""Rolls up the fields of the frames that are already stored."""

import zlib

import sqlalchemy as sa
from alembic import op


def roll_up() -> None:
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
    connection, names = op.get_bind(), set[str]()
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
