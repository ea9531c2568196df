import gzip
import json
import sqlite3
from contextlib import closing

from oddframe.store.database import Database
from tests.notify.office import Office
from tests.support.data import ROOT


def test_what_schema_0001_left_undelivered_is_put_in_order(tmp_path, webhook):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((ROOT / "tests/fixtures/schema-0001.db.gz").read_bytes()))
    story = [("firing", 1, None), ("resolved", 1, 2), ("firing", 3, None)]
    with closing(sqlite3.connect(path)) as old, old:
        (listed,) = old.execute("SELECT alerts FROM outbox").fetchone()
        old.execute("DELETE FROM outbox")
        # Each was begun before the one that it has to follow.
        for age, (state, *days) in enumerate(story):
            began, ended = (day and f"2026-01-0{day}T00:00:00.000Z" for day in days)
            alerts = [json.loads(listed)[0] | {"started_at": began, "resolved_at": ended}]
            row = str(9 - age), state, json.dumps(alerts), f"2026-01-0{9 - age} 00:00:00.000000"
            old.execute("INSERT INTO outbox VALUES (?1, 'webhook', ?2, ?3, ?4, ?4, 1, 'down')", row)
    with Database(f"sqlite:///{path}") as db:
        Office(db, receivers=[{"kind": "webhook", "url": webhook.url}]).tell()
    assert [body["id"] for body in webhook.accepted] == ["9", "8", "7"]
