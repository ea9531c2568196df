"""Replays a folder through an agent, and reads what it stored."""

import json
import os
import resource
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.days.cameras import DAY
from benchmarks.days.streams import kept
from oddframe.store.database import Database
from oddframe.store.observations import stored

TOP = 10
SETTLING = 2 * DAY
"""Surprise and `top` are judged from this long after a camera's first frame."""


@dataclass(frozen=True)
class Agent:
    name: str
    command: str | None = None
    """None for this checkout."""
    config: Path | None = None

    def call(self, folder, *arguments):
        """In the run's own folder and without the user's variables, so that the settings are the defaults."""
        command = ["env", *shlex.split(self.command)] if self.command else [sys.executable, "-m", "oddframe"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ODDFRAME_")}
        with (folder / "log").open("a") as log:
            done = subprocess.run(
                [*command, *arguments],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        if done.returncode:
            raise RuntimeError(f"`{arguments[0]}` ended with status {done.returncode}; see {folder / 'log'}")
        return done.stdout

    def rows(self, folder, *arguments):
        return [json.loads(line) for line in self.call(folder, *arguments, "--format", "jsonl").splitlines()]


def replay(agent, stream, work, *, reuse):
    """What the agent made of the stream. Frames are given by their index in it."""
    folder = work / "runs" / agent.name / stream.name
    key = f"{stream.key} {agent.command} {agent.config and agent.config.read_text()}"
    with kept(folder / "result.json", key, reuse=reuse) as result:
        if not result:
            before = _cpu_seconds()
            config = ("--config", agent.config) if agent.config else ()
            agent.call(folder, "run", "--folder", stream.folder, "--until-idle", *config)
            result["cpu_seconds"] = _cpu_seconds() - before
            result |= _read(agent, stream, folder)
    return result


def _read(agent, stream, folder):
    database = folder / "oddframe.db"
    with closing(sqlite3.connect(database)) as connection:
        scores = connection.execute("SELECT event_time, surprise FROM frame_scores").fetchall()
        # An alert counts from the frame that raised it, whenever it says that the fault began.
        raised = "SELECT alerts.id, event_time FROM alerts JOIN frames ON frames.id = fired_frame"
        fired = dict(connection.execute(raised))

    def index(stored):
        """Since schema 0002, a table holds microseconds."""
        if isinstance(stored, int):
            return stream.index(stored / 1e6)
        moment = datetime.fromisoformat(stored)
        return stream.index(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())

    alerts = [
        {
            "fired": index(fired.get(alert["id"], alert["started_at"])),
            "resolved": index(alert["resolved_at"]) if alert["resolved_at"] else len(stream.times),
            **{name: alert[name] for name in ("rule", "reason", "evidence")},
        }
        for alert in agent.rows(folder, "alerts")
    ]
    since = datetime.fromtimestamp(stream.times[0] + SETTLING, UTC).isoformat()
    top = agent.rows(folder, "top", "-k", str(TOP), "--since", since) if stream.part == "faults" else []
    return {
        "alerts": sorted((a for a in alerts if a["reason"] != "silent"), key=lambda alert: alert["fired"]),
        "silences": sum(alert["reason"] == "silent" for alert in alerts),
        "surprise": [(index(time), surprise) for time, surprise in scores],
        "top": [index(row["event_time"]) for row in top],
        # This checkout's code would migrate another's database on opening it.
        "looks_faulty": [] if agent.command else looks_faulty(database, stream),
    }


def looks_faulty(database, stream):
    """(index, verdict) for each frame that has the channel `fault`."""
    with Database(f"sqlite:///{database}") as db:
        measured = (frame for frame in stored(db, stream.camera.name) if "fault" in frame.channels)
        return [(stream.index(frame.event_time), frame.channels["fault"] >= 1) for frame in measured]


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
