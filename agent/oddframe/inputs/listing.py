"""Lists the images and videos in a watched folder, and puts them in the order that they were made in."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from natsort import natsort_keygen

from oddframe.imaging.inputs import is_hidden, is_image_name, is_video_name

_natural = natsort_keygen()
# Right times may step back now and then in the order of names: a counter wraps, or a day-first date starts a month.
_FILES_PER_WRAP = 25


class File(NamedTuple):
    path: str
    modified: float
    size: int
    stamp: int
    """Differs once the file has been rewritten."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        stamp = zlib.crc32(b"%d" % status.st_size) ^ status.st_mtime_ns % 2**63
        return cls(path, status.st_mtime, status.st_size, stamp)


def storable(path: str) -> str:
    """A file's name need not be valid text, but a database's text must be."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


@dataclass
class Listing:
    root: str
    skip: Container[str] = ()
    """Paths not to look at."""
    images: list[File] = field(default_factory=list)
    videos: list[File] = field(default_factory=list)
    other_suffixes: set[str] = field(default_factory=set)
    failures: dict[str, str | None] = field(default_factory=dict)
    """The paths that could not be looked into, and why."""

    def __post_init__(self) -> None:
        self._walk(self.root, frozenset())

    def _walk(self, folder: str, above: frozenset[str]) -> None:
        if (real := os.path.realpath(folder)) in above:
            return
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.path not in self.skip and not is_hidden(entry.name):
                        self._add(entry, real, above)
        except OSError as error:
            self.failures[folder] = error.strerror

    def _add(self, entry: os.DirEntry[str], folder: str, above: frozenset[str]) -> None:
        try:
            if entry.is_symlink() and self._is_listed_anyway(Path(os.path.realpath(entry.path))):
                return
            if entry.is_dir():
                self._walk(entry.path, above | {folder})
            elif (image := is_image_name(entry.name)) or is_video_name(entry.name):
                if entry.is_file():
                    (self.images if image else self.videos).append(File.of(entry.path, entry.stat()))
            else:
                self.other_suffixes.add(re.sub(r"\d+", "0", Path(entry.name).suffix.lower()))
        except FileNotFoundError:
            pass
        except OSError as error:
            self.failures[entry.path] = error.strerror

    def _is_listed_anyway(self, target: Path) -> bool:
        """As the target of a link like lastsnap.jpg is."""
        if not target.is_relative_to(self.root) or any(map(is_hidden, target.relative_to(self.root).parts)):
            return False
        return target.is_dir() or is_image_name(target.name) or is_video_name(target.name)


def in_time_order(files: Iterable[tuple[str, File]]) -> list[File]:
    """Takes each with its source. Numbered files whose times a copy has scrambled share them out in name order."""
    sequences = defaultdict(list)
    for source, file in files:
        sequences[source, re.sub(r"\d+", "0", file.path)].append(file)
    timed = []
    for sequence in sequences.values():
        sequence.sort(key=lambda file: _natural(file.path))
        times = [file.modified for file in sequence]
        # cp and rsync go by the alphabet, so they copy 10 before 9.
        alphabetical = all(one.modified <= other.modified for one, other in pairwise(sorted(sequence)))
        wraps = sum(one > other for one, other in pairwise(times))
        if alphabetical or wraps > 1 + len(times) // _FILES_PER_WRAP:
            times.sort()
        timed += [file._replace(modified=time) for file, time in zip(sequence, times, strict=True)]
    return sorted(timed, key=lambda file: file.modified)
