"""Runs the agent as a user would, and reads its alerts."""

import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from oddframe.store import alerts, observations
from oddframe.store.database import Database


def call(folder, *arguments):
    subprocess.run(
        [sys.executable, "-m", "oddframe", *arguments], cwd=folder, check=True, capture_output=True
    )


@contextmanager
def agent_over(streams, *options, settings=""):
    """Runs an agent over a folder with a source for each stream of encoded images."""
    with tempfile.TemporaryDirectory(prefix="oddframe-drift-") as name:
        folder, count = Path(name), 0
        for source, images in streams.items():
            (folder / "in" / source).mkdir(parents=True)
            for number, image in enumerate(images):
                (folder / "in" / source / f"{number:05}.jpg").write_bytes(image)
                count += 1
        (folder / "settings.toml").write_text(settings)
        before = cpu_seconds()
        call(
            folder,
            "run",
            "--folder",
            "in",
            "--until-idle",
            "--workers",
            "1",
            "--config",
            "settings.toml",
            *options,
        )
        print(f"{count} images in {cpu_seconds() - before:.1f} s of CPU", file=sys.stderr)
        shutil.rmtree(folder / "in")
        with Database(f"sqlite:///{folder}/oddframe.db") as db:
            yield folder, db


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def raised_alerts(db, source):
    """(the number of the frame that raised it, its reason, its evidence), the first one first."""
    numbers = {each.frame_id: number for number, each in enumerate(observations.stored(db, source))}
    with db.read() as connection:
        raised = [each.alert for each in alerts.listing(connection, source=source)]
    return sorted(
        (numbers[each.fired_frame], each.reason, each.evidence) for each in raised if each.kind != "silent"
    )


def first_alert(name, raised, onset):
    late = [alert for alert in raised if alert[0] >= onset]
    return {
        "Drift": name,
        "Alert after": late[0][0] - onset + 1 if late else "none",
        "Reason": "; ".join(reason for _, reason, _ in late),
        "Early alerts": len(raised) - len(late),
        "Evidence": late[0][2] if late else "",
    }
