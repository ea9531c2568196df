"""The disk under an SQLite database.

SQLite writes even a deletion to its log first, so it can delete nothing on a disk that is wholly full. Two things
keep it from that: frames are refused while a margin is left, and a file holds half of that margin against other
programs.
"""

import os
import shutil
import sqlite3
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from oddframe.errors import StoreError

_MARGIN_BYTES = 64_000_000
_MOST_MARGIN_SHARE = 1 / 8
_LOG_SHARE, _KEPT_LOG_SHARE = 1 / 16, 1 / 4
"""Of the margin: the log's usual length, which is then about SQLite's default, and what it shrinks back to."""
# The reserve is this many random bytes over and over, which a file system that compresses cannot shrink.
_BLOCK_BYTES = 1 << 18
_PLENTY_BYTES = 1_000_000_000
_USED = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class DiskFullError(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the disk of {name} is full; make room on it, set retention.max_size or shorten retention.frames"
        )


def used(connection: sa.Connection) -> int:
    """Bytes of the file that hold data. Deleted rows leave pages that new rows take."""
    return int(connection.exec_driver_sql(_USED).scalar_one())


class SqliteDisk:
    def __init__(self, file: Path) -> None:
        self._file = file.resolve()
        self._reserve = Path(f"{self._file}-reserve")

    @cached_property
    def margin(self) -> int:
        return min(_MARGIN_BYTES, int(_MOST_MARGIN_SHARE * shutil.disk_usage(self._file.parent).total))

    def limit_log(self, connection: sqlite3.Connection, _: object) -> None:
        """To well within the reserve, which must have room for all that the log has yet to add to the file."""
        (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
        connection.execute(f"PRAGMA wal_autocheckpoint = {int(_LOG_SHARE * self.margin / page_bytes)}")
        connection.execute(f"PRAGMA journal_size_limit = {int(_KEPT_LOG_SHARE * self.margin)}")

    def room(self, connection: sa.Connection) -> int:
        """Bytes that the data may grow by before it reaches the margin."""
        held = self._free() + self._reserved() + self._file.stat().st_size
        return held - used(connection) - self.margin

    def reserve(self) -> None:
        if not self._reserved() and self._free() > 2 * self.margin:
            # Only a precaution, so the agent runs without it where it cannot be written.
            with suppress(OSError):
                self._reserve.write_bytes(os.urandom(_BLOCK_BYTES) * (self.margin // 2 // _BLOCK_BYTES))

    def release(self) -> None:
        with suppress(OSError):
            self._reserve.unlink()

    def release_if_full(self) -> None:
        """Before something that should not have to fail first: opening the database, or saying that it is full."""
        if self._reserved() and self._free() < self._reserved() / 2:
            self.release()

    def release_if_plenty(self) -> None:
        """When the agent ends. On a disk that may soon be full, the reserve stays for the next start."""
        if self._reserved() and self._free() > _PLENTY_BYTES:
            self.release()

    def _free(self) -> int:
        return shutil.disk_usage(self._file.parent).free

    def _reserved(self) -> int:
        try:
            return self._reserve.stat().st_size
        except OSError:
            return 0
