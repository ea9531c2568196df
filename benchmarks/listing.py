"""What it costs to watch a folder of many files that have been read, while one camera adds five a second."""

import tempfile
import time
from pathlib import Path
from statistics import median

import click

from oddframe.config.settings import Settings
from oddframe.inputs.folder import FolderStream
from oddframe.inputs.listing import Listing
from oddframe.store import watermarks
from oddframe.store.database import Database
from tests.support.pictures import picture, saved


@click.command()
@click.option("--files", default=100_000)
@click.option("--seconds", default=90)
def main(files, seconds):
    with tempfile.TemporaryDirectory() as name, Database(f"sqlite:///{name}/db", create=True) as db:
        (folder := Path(name, "cam")).mkdir()
        for number in range(files):
            (folder / f"{number}.jpg").touch()
        with db.write() as connection:
            watermarks.record_files(connection, [(f.path, f.stamp) for f in Listing(str(folder)).images])
        jpeg, delays = saved(picture(), "JPEG"), []
        with FolderStream(db, Settings(), folder) as stream:
            began, cpu = time.monotonic(), time.process_time()
            for number in range(files, files + 5 * seconds):
                (folder / f"{number}.jpg").write_bytes(jpeg)
                time.sleep(0.2)
                if batch := stream.take(0):
                    delays += [time.time() - message.sent_at for message in batch.messages]
            share = (time.process_time() - cpu) / (time.monotonic() - began)
    print(f"{share:.1%} of a core; a frame waits {median(delays):.1f} s, and at most {max(delays):.1f} s.")


if __name__ == "__main__":
    main()
