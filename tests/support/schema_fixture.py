"""Writes the fixture of the present schema, before its release: `python -m tests.support.schema_fixture`."""

import gzip
import json
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from oddframe.demo.cameras import Camera
from oddframe.records import Frame, Outcome, Position
from oddframe.store import frame_detail, frames, schema
from oddframe.store.database import Database
from tests.support.agents import drain, pngs, write_files
from tests.support.baselines import normal_images, tiny_baseline
from tests.support.command import oddframe, rows
from tests.support.schemas import FIXTURES


def fill(db, folder):
    """A form with scores, a reject, fields and a mark; and a camera that warms up and has an open alert."""
    write_files(folder / "uploads" / "form", [*pngs(normal_images(8, seed=25)), b"no image"])
    drain(db, folder / "uploads", tiny_baseline())
    with db.write() as connection:
        first, now = frame_detail.one(connection, 1), time.time()
        place, fields = Position("kafka", "uploads", 3, 77, -5), {"app.version": "4.2", "confidence": 0.5}
        again = Frame(place, 0, "form", now, now, message_id="request-1", meta=fields)
        frames.add(connection, [Outcome(again, first.source_id, "scored", first.seen.score)], now)
    oddframe("mark", "odd", 2, "--db", db.url)
    (road := folder / "cameras" / "road").mkdir(parents=True)
    camera, began = Camera("road"), time.time() - 60
    for number in range(30):
        (path := road / f"{number}.jpg").write_bytes(
            camera.frame(number, "blur" if number >= 18 else None, 2)
        )
        os.utime(path, (began + number / 2,) * 2)
    drain(db, road.parent, learn={"over": "1h"})


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path, name = Path(scratch) / "oddframe.db", f"schema-{schema.REVISION}"
        with Database(url := f"sqlite:///{path}", create=True) as db:
            fill(db, Path(scratch))
        answers = {each: rows(each, "--db", url) for each in ("top", "alerts", "marks")}
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM")
        (FIXTURES / f"{name}.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        (FIXTURES / f"{name}.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
