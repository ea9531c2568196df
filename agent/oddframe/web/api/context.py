"""What the routes share for as long as the server runs."""

from functools import lru_cache
from typing import Annotated

from fastapi import Depends, Request

from oddframe.baselines.stored import stored_reference
from oddframe.rules.limits import Limits
from oddframe.store.database import Database
from oddframe.web.access import Access
from oddframe.web.backtests import Backtests


class Context:
    def __init__(self, db: Database, access: Access) -> None:
        self.db, self.access = db, access
        self.backtests = Backtests(db)
        # A baseline never changes. This reads on a connection of its own, so call it outside a transaction.
        self.limits = lru_cache(maxsize=4096)(lambda digest: Limits.of(stored_reference(db, digest)))


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Shared = Annotated[Context, Depends(_context)]
