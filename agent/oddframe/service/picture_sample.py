"""Draws a fair sample of uploads and parts for pictures, since a crowd can drift with no odd frame in it."""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from oddframe.errors import StoreError
from oddframe.store import windows
from oddframe.store.database import Database

_SHARE = 0.1
"""Of frames, for as long as the source's allowance lasts."""
_MOST_SAVED, _SECONDS_A_PICTURE = 400.0, 30.0
"""The allowance, which covers a backlog of 4,000 frames, and the event time in which it regains a picture."""
_AFTER_ALERT = 48
"""Frames in a row that get pictures once a drift has alerted, so that a short one on a busy source has some too."""
_ASK_SECONDS = 2.0


@dataclass(slots=True)
class _Allowance:
    saved: float = _MOST_SAVED
    at: float = 0.0
    owed: int = 0


class PictureSample:
    def __init__(self, db: Database) -> None:
        self._db, self._random = db, Random(0)
        self._sources: dict[int, _Allowance] = defaultdict(_Allowance)
        self._alerts: dict[str, int] = {}
        self._asked_at = float("-inf")

    def takes(self, source_id: int, event_time: float) -> bool:
        if time.monotonic() - self._asked_at >= _ASK_SECONDS:
            self._notice_alerts()
        own = self._sources[source_id]
        own.saved = min(own.saved + max(event_time - own.at, 0) / _SECONDS_A_PICTURE, _MOST_SAVED)
        own.at = event_time
        if own.owed:
            own.owed -= 1
            return True
        taken = own.saved >= 1 and self._random.random() < _SHARE
        own.saved -= taken
        return taken

    def _notice_alerts(self) -> None:
        """From the database, since another replica may be running the rules."""
        self._asked_at = time.monotonic()
        with suppress(StoreError), self._db.read() as connection:
            firing = windows.drifting(connection)
            for alert in firing.keys() - self._alerts.keys():
                self._sources[firing[alert]].owed = _AFTER_ALERT
            self._alerts = firing
