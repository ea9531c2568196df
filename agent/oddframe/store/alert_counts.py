"""How many alerts there are and have been."""

import json
from collections import Counter

import sqlalchemy as sa

from oddframe.store.tables import alerts


def count_open(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).where(alerts.c.resolved_at.is_(None))).scalar_one()


def fired_by_rule(connection: sa.Connection, since: float) -> Counter[str]:
    """An alert counts for each rule that saw it."""
    also = sa.cast(alerts.c.also, sa.Text)
    query = sa.select(alerts.c.rule, also, sa.func.count()).where(alerts.c.started_at >= since)
    fired: Counter[str] = Counter()
    for rule, others, count in connection.execute(query.group_by(alerts.c.rule, also)):
        fired.update(dict.fromkeys([rule, *json.loads(others)], count))
    return fired
