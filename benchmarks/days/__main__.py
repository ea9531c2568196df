"""Is the agent quiet through real days and nights, and still quick on a fault?

Replays public cameras through `oddframe run`, with default settings, in three parts: as they are (clean), with
short faults planted in them (faults), and with a defocus that takes a week (creep). The cameras and their labels are
listed in cameras.toml, in ODDFRAME_DATA. vtest needs Debian's opencv-doc.
"""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.days import cameras, ffmpeg, report, streams
from benchmarks.days.agents import Agent, replay
from tests.support.data import DATA

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.option(
    "--footage", type=_FOLDER, default=DATA / "days", help="Holds a folder of frames for each camera."
)
@click.option(
    "--work",
    type=_FOLDER,
    default=Path(tempfile.gettempdir(), "oddframe-days"),
    help="Keeps the planted folders and the results.",
)
@click.option("--camera", "names", multiple=True, help="Only this camera. May be repeated.")
@click.option("--group", type=click.Choice(cameras.GROUPS), help="Only this group's cameras.")
@click.option("--part", "parts", type=click.Choice(streams.PARTS), multiple=True, help="May be repeated.")
@click.option("--config", type=_FILE, help="A settings file for this checkout's agent.")
@click.option("--name", default="oddframe", help="What this checkout's results are kept and shown as.")
@click.option("--reuse", is_flag=True, help="Use this checkout's kept results. Peers' are always reused.")
@click.option(
    "--peer", "peers", type=(str, str), multiple=True, metavar="NAME COMMAND", help="Another oddframe."
)
@click.option("--ffmpeg", "with_ffmpeg", is_flag=True, help="Also measure FFmpeg's detection filters.")
@click.option(
    "--no-agent", is_flag=True, help="Leave this checkout out: only lay out the folders and run peers."
)
@click.option("--alerts", is_flag=True, help="Also list each alert on the untouched footage.")
@click.option("--drawings", is_flag=True, help="Also give results by drawing. Choose no setting by them.")
def main(
    footage, work, names, group, parts, config, name, reuse, peers, with_ffmpeg, no_agent, alerts, drawings
):
    try:
        chosen = [camera for camera in cameras.load(footage, work, names) if group in (None, camera.group)]
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    agents = [*([] if no_agent else [Agent(name, config=config)]), *(Agent(*peer) for peer in peers)]
    runs, measured = {agent.name: [] for agent in agents}, []
    for camera in chosen:
        for stream in streams.lay_out(camera, parts or streams.PARTS, work):
            print(
                f"{stream.name}: {len(stream.times)} frames, {len(stream.planted)} planted", file=sys.stderr
            )
            for agent in agents:
                runs[agent.name].append(
                    (stream, replay(agent, stream, work, reuse=reuse or bool(agent.command)))
                )
            if with_ffmpeg and stream.part == "faults":
                measured.append((stream, ffmpeg.measure(stream, work)))
    for agent in agents:
        print(f"## {agent.name}\n\n{report.of_agent(runs[agent.name], alerts=alerts, drawings=drawings)}")
    if peers or with_ffmpeg:
        print(f"## Side by side\n\n{report.side_by_side(runs, measured)}")


if __name__ == "__main__":
    main()
