"""Does "fine" keep a false alert away, and no other? Each story runs through the agent, with default settings.

python -m benchmarks.marks [STORY...]

The agent is started anew for each act, and so are its rules.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from oddframe.baselines.marking import mark_alert
from oddframe.cli.logs import start_logging
from oddframe.config.settings import Settings
from oddframe.demo import faults
from oddframe.inputs.folder import FolderStream
from oddframe.service.agent import Agent
from oddframe.store import alerts, frame_detail, tables
from oddframe.store.database import Database

DATA = Path(os.environ.get("ODDFRAME_DATA", "../shared/data"))
Frames = Callable[[int], list[bytes]]


class Story(NamedTuple):
    first: list[bytes]
    harmless: Frames
    harmful: dict[str, Frames]
    count: int
    """Frames in an act."""


def read(path: Path) -> faults.Pixels:
    return np.array(Image.open(path).convert("RGB"))


def shuffled(*folders: Path) -> list[Path]:
    paths = sorted(path for folder in folders for path in folder.rglob("*.[jp][pn]g"))
    return [paths[place] for place in np.random.default_rng(0).permutation(len(paths))]


def mixed(usual: Iterator[bytes], other: Iterator[bytes], every: int) -> Frames:
    return lambda count: [next(other if place % every == 0 else usual) for place in range(count)]


def contents(paths: Sequence[Path]) -> Iterator[bytes]:
    return (path.read_bytes() for path in cycle(paths))


def uploads(root: Path, fine: str, other: str) -> Story:
    """The photographs below two folders are left out. The first kind arrives at 20%, and is fine."""
    every = shuffled(root)
    paths = [path for path in every if not {fine, other} & set(path.parts)]
    usual, new = contents(paths[600:]), contents([path for path in every if fine in path.parts])
    harmless = mixed(usual, new, 5)
    traffic = (frame for _ in cycle([0]) for frame in harmless(5))
    blurred = (faults.jpeg(faults.blur(read(path))) for path in cycle(paths[600:]))
    harmful = {
        other: mixed(traffic, contents([path for path in every if other in path.parts]), 5),
        "pets": mixed(traffic, contents(shuffled(DATA / "uploads/pets")), 5),
        "blur": mixed(traffic, blurred, 2),
    }
    return Story([path.read_bytes() for path in paths[:600]], harmless, harmful, 200)


def parts(folder: Path, name: str) -> Story:
    """A third of the parts get an inspector's dot, never quite in the same place."""
    random, root = np.random.default_rng(0), folder / name
    paths = shuffled(root / "train", root / "good")
    learnt = min(160, 7 * len(paths) // 10)

    def dotted(paths: Sequence[Path]) -> Iterator[bytes]:
        for path in cycle(paths):
            image = Image.fromarray(read(path))
            ImageDraw.Draw(image).circle(random.normal((128, 110), 6), random.uniform(8, 11), (40, 110, 200))
            yield faults.jpeg(np.array(image), 95)

    usual, bad = contents(paths[learnt:]), shuffled(root / "bad")
    harmless = mixed(usual, dotted(paths[learnt:][::-1]), 3)
    traffic = (frame for _ in cycle([0]) for frame in harmless(3))
    harmful = {"defects": mixed(traffic, contents(bad), 4), "dotted defects": mixed(traffic, dotted(bad), 4)}
    return Story([path.read_bytes() for path in paths[:learnt]], harmless, harmful, 90)


def camera() -> Story:
    """A board is put up in a quarter of a road's view."""
    paths = iter(sorted((DATA / "cameras/highway").glob("*.jpg"))[::2])

    def shown(*names: str) -> Frames:
        def frame(path: Path) -> bytes:
            pixels = read(path)
            for name in names:
                pixels = faults.FAULTS[name](pixels, 1)
            return faults.jpeg(pixels)

        return lambda count: [frame(next(paths)) for _ in range(count)]

    def cover_elsewhere(count: int) -> list[bytes]:
        return [faults.jpeg(faults.covered(read(next(paths))[::-1, ::-1])[::-1, ::-1]) for _ in range(count)]

    harmful = {"another cover": cover_elsewhere, "blur behind it": shown("covered", "blur")}
    harmful |= {"a move behind it": shown("shifted", "covered"), "black": shown("black")}
    return Story(shown()(200), shown("covered"), harmful, 70)


STORIES = ("camera", "uploads:shoes:pants", "parts:bottle", "parts:transistor")


class Stage:
    def __init__(self, db: Database, folder: Path) -> None:
        self._db, self._folder, self._count, self._start = db, folder, 0, time.time() - 7200
        (folder / "source").mkdir(parents=True)

    def play(self, title: str, frames: Sequence[bytes]) -> list[str]:
        """Prints what came of the frames, and returns the ids of the new alerts."""
        first, since = self._count, self._start + self._count / 2 - 0.25
        for self._count, frame in enumerate(frames, first + 1):
            (path := self._folder / "source" / f"{self._count:05}.jpg").write_bytes(frame)
            os.utime(path, (self._start + (self._count - 1) / 2,) * 2)
        with self._db.write() as connection:
            # An act's alert must be its own, and not swallowed by one that is still open.
            connection.execute(tables.rule_states.delete())
        with FolderStream(self._db, Settings(), self._folder, until_idle=True) as stream:
            Agent(self._db, Settings(), device="cpu", workers=1).run(stream, until_idle=True)
        with self._db.read() as connection:
            rows = frame_detail.listing(
                connection, 10**4, source_id=1, message_id=None, since=since, until=None
            )
            new = [each.alert for each in alerts.listing(connection) if each.alert.started_at >= since][::-1]
        new = [alert for alert in new if alert.kind != "silent"]
        told = ", ".join(f"{each.reason} at frame {2 * (each.started_at - since):.0f}" for each in new)
        excused = sum("fine" in each.seen.channels for each in rows)
        print(f"  {title:<20} {len(rows):>4} frames, {excused:>3} excused: {told or 'no alert'}", flush=True)
        return [alert.id for alert in new]


def tell(story: Story, db: Database, stage: Stage) -> None:
    stage.play("learning", story.first)
    raised = stage.play("harmless", story.harmless(story.count))
    with db.write() as connection:
        print("  marked fine:", [mark_alert(connection, each, "fine") for each in raised])
    stage.play("the same again", story.harmless(2 * story.count))
    for title, frames in story.harmful.items():
        stage.play(title, frames(story.count))
    with db.write() as connection:
        for each in raised:
            mark_alert(connection, each, None)
    stage.play("after undoing", story.harmless(story.count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stories", nargs="*", default=STORIES, help="like " + ", ".join(STORIES))
    parser.add_argument(
        "--photos", type=Path, default=DATA / "uploads/clothing", help="With a folder a class."
    )
    parser.add_argument("--parts", type=Path, default=DATA / "parts", help="Each with train, good and bad.")
    parser.add_argument("--keep", type=Path, help="A folder in which to leave the databases and the frames.")
    arguments = parser.parse_args()
    start_logging("text", "error")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.stories:
            print(name)
            (folder := (arguments.keep or Path(scratch)) / name.replace(":", "-")).mkdir(parents=True)
            kind, *details = name.split(":")
            story = {
                "camera": camera,
                "uploads": partial(uploads, arguments.photos),
                "parts": partial(parts, arguments.parts),
            }[kind]
            with Database(f"sqlite:///{folder}/oddframe.db", create=True) as db:
                tell(story(*details), db, Stage(db, folder / "in"))


if __name__ == "__main__":
    main()
