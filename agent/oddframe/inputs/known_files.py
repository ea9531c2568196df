"""Which files of a watched folder have been read."""

from collections.abc import Callable, Collection
from pathlib import Path

from oddframe.inputs.listing import File, storable

# A file is remembered for at least this long after it has gone, in case its folder comes back.
_REMEMBER_SECONDS = 3600.0


class KnownFiles:
    def __init__(self, stamps: dict[str, int], *, short_run: bool) -> None:
        """A `short_run` will not live to see files come back, and forgets them at once."""
        self.stamps, self._short_run = stamps, short_run
        self._by_stamp = {stamp: name for name, stamp in stamps.items()}
        self._missing: set[str] = set()
        self._forgot_at = 0.0

    def has(self, file: File) -> bool:
        return self.stamps.get(storable(file.path)) == file.stamp

    def has_name(self, file: File) -> bool:
        return storable(file.path) in self.stamps

    def add(self, file: File) -> None:
        name = storable(file.path)
        self.stamps[name], self._by_stamp[file.stamp] = file.stamp, name

    def was_renamed(self, file: File, source: Callable[[str], str]) -> bool:
        """Whether it was read under another name in its source. Whole seconds are too coarse to tell that."""
        old = self._by_stamp.get(file.stamp)
        if not old or not file.modified % 1 or source(old) != source(file.path):
            return False
        try:
            return old == file.path or File.of(old, Path(old).stat()).stamp != file.stamp
        except FileNotFoundError:
            return True

    def forget(self, present: set[str], unlisted: Collection[str], now: float) -> list[str]:
        """The names that have long been gone. An empty folder proves nothing: it may be an unmounted share."""
        self._missing -= present
        if not present or now - self._forgot_at < _REMEMBER_SECONDS:
            return []
        unseen = tuple(map(storable, unlisted))
        missing = {name for name in self.stamps.keys() - present if not name.startswith(unseen)}
        self._by_stamp = {stamp: name for name, stamp in self.stamps.items()}
        gone = missing if self._short_run else missing & self._missing
        for name in gone:
            del self.stamps[name]
        self._missing, self._forgot_at = missing - gone, now
        return list(gone)
