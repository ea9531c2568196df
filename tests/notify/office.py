"""A router and a dispatcher, given made-up alerts."""

import time
from dataclasses import replace

from oddframe.config.settings import Settings
from oddframe.notify.dispatcher import Dispatcher
from oddframe.notify.router import Router
from oddframe.records import Alert
from oddframe.store import failures, sources

HOSTILE = "<script>=cmd()'; --\x1b[2J"


def alert(source="cam", resolved=False, **changes):
    usual = Alert(f"id-{source}", "drift", "drift", source, 1.0, "blurred", "Less detail.")
    return replace(usual, resolved_at=2.0 if resolved else None, **changes)


class Office:
    def __init__(self, db, **tables):
        self.db, self.settings = db, Settings(**tables)
        self.dispatcher = Dispatcher(db, self.settings)

    def record(self, *changes, now=None):
        with self.db.write() as connection:
            router = Router(connection, self.settings, sources.every(connection), now or time.time())
            router.record(changes)
            router.release_held()

    def tell(self, *changes, now=None):
        self.record(*changes, now=now)
        self.dispatcher.flush()

    def failing(self):
        with self.db.read() as connection:
            return {each.receiver: each for each in failures.listing(connection)}
