"""The statement with which `top` reads one source's hour, a page at a time."""

from typing import Any, Literal

import sqlalchemy as sa

from oddframe.store.episodes import holding
from oddframe.store.tables import Time, episodes, frames, pending

Ranking = Literal["surprise", "s"]


def opaque(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Their conjunction, for which a planner neither takes another index nor expects few rows."""
    return sa.case((sa.and_(*conditions), sa.literal_column("1"))).is_not(None)


def page(matching: Any, by: Ranking, excluded: int, repeated: int, resumed: bool, camera: bool) -> Any:
    """Oddest first: score, time, id, digest, whether to wait for the rules, and the frame's episode.

    It leaves out so many spans of time and so many digests. It takes longer to build than to run.
    """
    key, value, time = frames.c[by, "event_time", "id"], sa.bindparam, frames.c.event_time
    after = sa.tuple_(
        value("score", type_=sa.Double), value("time", type_=Time), value("id", type_=sa.BigInteger)
    )
    wanted = opaque(
        time > value("since"),
        time <= value("until"),
        *(~time.between(value(f"start_{n}"), value(f"end_{n}")) for n in range(excluded)),
        *(frames.c.digest != value(f"digest_{n}") for n in range(repeated)),
        matching,
    )
    # Without the digest, a camera's page needs nothing but the index.
    found = (
        sa.select(*key, (sa.null() if camera else frames.c.digest).label("digest"))
        .where(frames.c.source_id == value("source"), frames.c.hour == value("hour"), wanted)
        .where(sa.tuple_(*key) < after if resumed else frames.c[by] <= value("peak"))
        .order_by(*(column.desc() for column in key))
        .limit(value("page"))
        .subquery()
    )
    # Asked of the page alone: PostgreSQL's statistics say that the queue is empty, so it reads all of it each time.
    unseen = sa.exists().where(pending.c.frame_id == found.c.id) if camera else sa.false()
    return (
        sa.select(found, unseen, *episodes.c["started_at", "ended_at", "frames"])
        .outerjoin_from(found, episodes, holding(value("source"), found.c.event_time))
        .order_by(*(column.desc() for column in found.c[by, "event_time", "id"]))
    )
