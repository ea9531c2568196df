"""One agent on eight 1080p H.264 cameras from a real RTSP server, which goes down for 45 s half-way."""

import subprocess
import tempfile
import time
from pathlib import Path

import click

from benchmarks.tables import markdown
from oddframe.store.database import Database
from tests.support.agents import count, query
from tests.support.command import Running, oddframe
from tests.support.data import DATA
from tests.support.processes import wait_until
from tests.support.video import RtspServer

OUTAGE = 45
# 40 s of a road, enlarged and given grain, as a surveillance camera sends it: 15 a second, a key frame in 30, 4 Mb/s.
ENCODING = (
    "-frames:v 600 -vf scale=1920:1080,noise=alls=4:allf=t -c:v libx264 -preset veryfast -bf 0 -g 30 -b:v 4M"
)


def encode(clip):
    frames = ["-framerate", "15", "-i", DATA / "cameras/highway/in%06d.jpg"]
    subprocess.run(
        ["ffmpeg", "-v", "error", *frames, *ENCODING.split(), "-pix_fmt", "yuv420p", clip], check=True
    )


@click.command()
@click.option("--cameras", default=8)
@click.option("--minutes", default=10)
@click.option("--clip", type=Path, help="Where to keep the clip between runs.")
def main(cameras, minutes, clip):
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), [f"cam-{number}" for number in range(cameras)]
        if not (clip := clip or folder / "clip.mp4").exists():
            encode(clip)
        oddframe("fit", clip, "--out", baseline := folder / "baseline", "--time-budget", 40)
        server = RtspServer(folder, clip, names)
        flags = [f"--camera={name}={server.url(name)}" for name in names]
        with (
            Database(f"sqlite:///{folder}/oddframe.db", create=True) as db,
            Running("run", *flags, "--db", db.url, "--baseline", baseline) as agent,
        ):
            with server.running():
                wait_until(lambda: count(db) > 10 * cameras)
                rows = [minute(agent, db) for _ in range(minutes // 2)]
            time.sleep(OUTAGE)
            with server.running():
                rows += [minute(agent, db) for _ in range(minutes - minutes // 2)]
            print(markdown([{"Minute": number} | row for number, row in enumerate(rows, 1)]))
            alerts = "SELECT kind, reason, resolved_at IS NOT NULL, count(*) FROM alerts GROUP BY 1, 2, 3"
            print("Alerts (kind, reason, resolved, count):", query(db, alerts))
            print(
                "Rejects:",
                count(db, "frame_rejects"),
                "Warnings of dropped frames:",
                agent.log.count("dropped"),
            )
            print(
                *query(db, "SELECT source, started_at, evidence FROM alerts WHERE kind <> 'silent'"), sep="\n"
            )
            print("Password in the log:", server.PASSWORD in agent.log)


def minute(agent, db):
    frames, cpu, peak = count(db), agent.cpu_seconds(), 0
    for _ in range(30):
        time.sleep(2)
        peak = max(peak, agent.memory())
    frames, cpu = count(db) - frames, agent.cpu_seconds() - cpu
    return {"Frames": frames, "Cores": f"{cpu / 60:.2f}", "Memory, MB": f"{peak / 1e6:.0f}"}


if __name__ == "__main__":
    main()
