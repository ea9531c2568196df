"""Reads the images that appear in a folder. Each sub-folder is a source."""

import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen

from oddframe.config.settings import Settings
from oddframe.imaging.inputs import is_hidden, is_image_name
from oddframe.inputs.stream import Batch, Mark, Stream
from oddframe.records import NO_PARTITION, Message, Position, Progress
from oddframe.store import watermarks
from oddframe.store.database import Database

# A file is read once two scans this far apart find it unchanged: it may still be being written.
_SETTLE = 0.5
# Listing, unlike inotify, works on network mounts. A large folder is listed less often, to keep to this duty.
_SCAN_DUTY = 0.02
_natural = natsort_keygen()


class _File(NamedTuple):
    path: str
    source: str
    modified: float
    stamp: int


def storable(path: str) -> str:
    """A file's name need not be valid text, but a database's text must be."""
    return os.fsencode(path).decode(errors="backslashreplace")


class FolderStream(Stream):
    def __init__(self, db: Database, settings: Settings, folder: Path) -> None:
        """Passes over the files that the database has rows for."""
        super().__init__(settings.batch)
        self._folder, self._max_bytes = folder.resolve(), settings.images.max_bytes
        self._name = storable(str(self._folder))
        self._latest: dict[str, float] = {}
        with db.read() as connection:
            self._known = watermarks.known_files(connection, self._name.rstrip(os.sep) + os.sep)
            self._reached = watermarks.floors(connection).get(self._name, 0.0)

    def commit(self, batch: Batch) -> None:
        """A file's row is all the record there is."""

    def covers(self, origin: str) -> bool:
        return Path(origin).is_relative_to(self._name)

    def _read(self) -> None:
        self._put(Mark(progress=[Progress(self._name)]))
        unsettled: set[_File] = set()
        previous_scan = 0.0
        while not self._closing.is_set():
            scanned_at, began = time.time(), time.thread_time()
            found = {storable(file.path): file for file in self._scan(str(self._folder), None, frozenset())}
            cost = time.thread_time() - began
            new = {file for name, file in found.items() if self._known.get(name) != file.stamp}
            for file in self._in_time_order(new & unsettled):
                while self._full() and not self._closing.wait(0.01):
                    pass
                if self._closing.is_set():
                    return
                self._deliver(file, scanned_at)
            unsettled = new - unsettled
            gone = self._known.keys() - found.keys()
            for name in gone:
                del self._known[name]
            self._reached = max(self._reached, previous_scan)
            progress = Progress(self._name, self._reached, previous_scan)
            self._put(Mark([progress], gone=list(gone), lag=len(unsettled), drained=not unsettled))
            previous_scan = scanned_at
            self._closing.wait(_SETTLE if unsettled else min(max(_SETTLE, cost / _SCAN_DUTY), 30))

    def _scan(self, folder: str, source: str | None, above: frozenset[str]) -> Iterator[_File]:
        if (real := os.path.realpath(folder)) in above:
            return
        try:
            entries = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
        except OSError:
            return
        for entry in entries:
            try:
                if entry.is_dir():
                    yield from self._scan(entry.path, source or entry.name, above | {real})
                elif is_image_name(entry.name) and entry.is_file():
                    status = entry.stat()
                    stamp = zlib.crc32(b"%d" % status.st_size) ^ status.st_mtime_ns % 2**63
                    yield _File(entry.path, source or self._folder.name, status.st_mtime, stamp)
            except OSError:
                continue

    def _in_time_order(self, files: set[_File]) -> list[_File]:
        """Numbered files are a sequence, whatever a copy did to their times; others go by their times."""
        sequences = defaultdict(list)
        for file in files:
            sequences[file.source, re.sub(r"\d+", "0", file.path)].append(file)
        timed = [
            file._replace(modified=modified)
            for sequence in sequences.values()
            for file, modified in zip(
                sorted(sequence, key=lambda file: _natural(file.path)),
                sorted(file.modified for file in sequence),
                strict=True,
            )
        ]
        return sorted(timed, key=lambda file: file.modified)

    def _deliver(self, file: _File, scanned_at: float) -> None:
        value = error = None
        try:
            with Path(file.path).open("rb") as opened:
                if (size := os.fstat(opened.fileno()).st_size) > self._max_bytes:
                    error = f"the file has {size} bytes, over images.max_bytes ({self._max_bytes})"
                else:
                    value = opened.read()
        except OSError as failure:
            error = f"cannot read the file: {failure.strerror}"
        # Rising strictly, so that files of one instant keep their order.
        sent_at = max(min(file.modified, scanned_at), self._latest.get(file.source, 0.0) + 2e-6)
        self._latest[file.source] = sent_at
        self._reached = max(self._reached, sent_at)
        name = storable(file.path)
        self._known[name] = file.stamp
        position = Position("file", name, NO_PARTITION, 0, file.stamp)
        message = Message(position, value, storable(file.source).encode(), (), sent_at, self._reached, error)
        self._put(message, Mark([Progress(self._name, self._reached)]))
