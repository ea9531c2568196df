"""The views that users query. They unpack what the tables pack."""

from alembic import op

from oddframe_migrations.steps_0002.frames import BYTES_PER_BIT

COMPRESSORS = ("png", "jpeg2000", "jpegxl", "webp")
FROM = "FROM frames JOIN sources ON sources.id = frames.source_id"
KAFKA, SCORED, REJECTED = "input = 0", "status = 0", "status = 1"
PLACE = f"""
    CASE WHEN {KAFKA} THEN (SELECT name FROM names WHERE names.id = origin_id) END AS kafka_topic,
    CASE WHEN {KAFKA} THEN origin_partition END AS kafka_partition,
    CASE WHEN {KAFKA} THEN origin_offset END AS kafka_offset,
    path AS file, frames.id AS frame, item, message_id, meta"""
REASON = "(SELECT name FROM names WHERE names.id = reason_id) AS reason"


class _Postgresql:
    def time(self, column: str) -> str:
        return column

    def least(self, columns: list[str]) -> str:
        return f"least({', '.join(columns)})"

    def byte(self, place: str) -> str:
        """Of `signals`, from 0. The planner may ask for one past the end before it has dropped that row."""
        return f"(CASE WHEN {place} < length(signals) THEN get_byte(signals, {place}) END)"

    def replace(self, name: str, query: str) -> None:
        # Users' grants and views of their own depend on these, and would not survive a drop.
        op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")


class _Sqlite:
    def time(self, column: str) -> str:
        fraction = f"(({column} % 1000000 + 1000000) % 1000000)"
        seconds = f"datetime(({column} - {fraction}) / 1000000, 'unixepoch')"
        return f"{seconds} || printf('.%06d', {fraction}) AS {column}"

    def least(self, columns: list[str]) -> str:
        """SQLite's `min` is NULL if any value is."""
        any_one = f"coalesce({', '.join(columns)})"
        return f"min({', '.join(f'coalesce({column}, {any_one})' for column in columns)})"

    def byte(self, place: str) -> str:
        """SQLite has no function for a byte's value, but can find its place among all bytes."""
        return f"(instr(x'{bytes(range(256)).hex()}', substr(signals, {place} + 1, 1)) - 1)"

    def replace(self, name: str, query: str) -> None:
        op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE VIEW {name} AS {query}")


def _bits(length: str) -> str:
    return f"CAST({length} AS DOUBLE PRECISION) / {BYTES_PER_BIT}"


def create() -> None:
    sql = _Sqlite() if op.get_bind().dialect.name == "sqlite" else _Postgresql()
    head, stored_at = f"sources.name AS source, {sql.time('event_time')}", sql.time("stored_at")
    scene, detail = (_bits(sql.least([view + name for name in COMPRESSORS])) for view in ("", "detail_"))
    lengths = ", ".join(f"{_bits(name)} AS {name}" for name in COMPRESSORS)
    sql.replace(
        "frame_scores",
        f"""SELECT {head}, nll, {scene} AS complexity, s, surprise, {PLACE},
    (SELECT name FROM names WHERE names.id = baseline_id) AS baseline, {stored_at}, width, height, {lengths},
    detail_nll, {detail} AS detail_complexity, detail_nll - {detail} AS detail_s,
    code IS NOT NULL AS pretrained, {REASON}, hour
{FROM} WHERE {SCORED}""",
    )
    sql.replace("frame_rejects", f"SELECT {head}, error, {PLACE}, {stored_at}, hour {FROM} WHERE {REJECTED}")
    # Each channel is a little-endian IEEE half: a sign, 5 bits of exponent and 10 of fraction. NaN is "not measured".
    exponent, fraction = "((high / 4) % 32)", "(high % 4 * 256 + low)"
    size = f"CASE WHEN {exponent} = 0 THEN 2 * {fraction} ELSE CAST(1024 + {fraction} AS BIGINT) << {exponent} END"
    sql.replace(
        "frame_channels",
        f"""SELECT frame, source, event_time, channel,
    CAST((1 - high / 128 * 2) * {size} AS DOUBLE PRECISION) / {2**25} AS value,
    unit, surprise, reason, message_id, meta, hour
FROM (
    SELECT frames.id AS frame, {head}, channels.name AS channel, unit, surprise, {REASON}, message_id, meta, hour,
        {sql.byte("2 * slot")} AS low, {sql.byte("2 * slot + 1")} AS high
    {FROM} JOIN channels ON 2 * slot < length(signals)
) AS packed WHERE {exponent} < 31""",
    )
    times = ", ".join(map(sql.time, ("started_at", "resolved_at", "acknowledged_at")))
    sql.replace(
        "alert_history",
        f"SELECT id AS alert, source, rule, kind, reason, evidence, {times}, fired_frame, resolved_frame FROM alerts",
    )
