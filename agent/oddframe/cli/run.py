import gc
import re
import signal
from contextlib import ExitStack
from pathlib import Path

import click

from oddframe.cli.configured import reloader, settings
from oddframe.cli.logs import log_format_option, log_level_option, start_logging
from oddframe.cli.options import PATH, allow_host_option, db_option, device_option, host_option, token_option
from oddframe.cli.serve import host_names

CAMERA_URL = re.compile(r"(rtsps?|https?)://\S+", re.IGNORECASE)


@click.command("run")
@click.option("--kafka", metavar="HOST:PORT", help="Bootstrap servers, separated by commas.")
@click.option("--topic", "topics", multiple=True, help="A topic to read. May be repeated.")
@click.option("--group", help="The consumer group.  [default: the database's own]")
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Watch this folder instead of Kafka.",
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="NAME=URL",
    help="Read this RTSP or HTTP camera instead. May be repeated.",
)
@click.option("--baseline", type=PATH, help="For each source in this input. Without it, each learns its own.")
@db_option
@click.option("--until-idle", is_flag=True, help="End once the input is drained and the rules have seen it.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="Serve the console, metrics and health on this port."
)
@host_option
@token_option
@allow_host_option
@device_option
@click.option(
    "--workers",
    type=click.IntRange(1),
    help="Processes that decode and compress.  [default: one a core, up to 8]",
)
@log_format_option
@log_level_option
def command(
    kafka: str | None,
    topics: tuple[str, ...],
    group: str | None,
    folder: Path | None,
    cameras: tuple[str, ...],
    baseline: Path | None,
    db: str,
    until_idle: bool,
    port: int | None,
    host: str,
    token: str | None,
    allowed_hosts: tuple[str, ...],
    device: str,
    workers: int | None,
    log_format: str,
    log_level: str,
) -> None:
    """Score a stream of images, store the scores and raise alerts."""
    urls = _camera_urls(cameras)
    inputs = {"a folder": folder, "Kafka": kafka or topics, "cameras": urls}
    if len(chosen := [name for name, value in inputs.items() if value]) > 1:
        raise click.UsageError(
            f"both {chosen[0]} and {chosen[1]} are set, by flags, variables or the settings file; an agent reads one"
        )
    if not (folder or urls or (kafka and topics)):
        raise click.UsageError("give either --kafka and --topic, or --folder, or --camera")
    if urls and until_idle:
        raise click.UsageError("cameras are never drained, so --until-idle cannot go with --camera")
    start_logging(log_format, log_level)
    from oddframe.baselines.file import Baseline
    from oddframe.inputs.stream import Stream
    from oddframe.service.metrics import Metrics
    from oddframe.store.database import Database

    reload, tables, metrics = reloader(), settings(), Metrics()
    given = Baseline.load(baseline) if baseline else None
    with ExitStack() as resources:
        database = resources.enter_context(Database(db, create=True))
        if port:
            from oddframe.web.server import serving

            names = host_names(allowed_hosts)
            resources.enter_context(
                serving(database, host=host, port=port, token=token, metrics=metrics, names=names)
            )
        if urls:
            from oddframe.inputs.cameras import CameraStream

            stream: Stream = CameraStream(database, tables, urls)
        elif folder:
            from oddframe.inputs.folder import FolderStream

            stream = FolderStream(database, tables, folder, until_idle=until_idle)
        else:
            from oddframe.inputs.kafka import KafkaStream

            stream = KafkaStream(database, tables, str(kafka), topics, group, until_idle=until_idle)
        # It joins the group and reads ahead while torch is being imported. A camera's frames could not wait.
        if not urls:
            resources.enter_context(stream)
        from oddframe.service.agent import Agent

        agent = Agent(
            database, tables, baseline=given, device=device, workers=workers, reload=reload, metrics=metrics
        )

        def drain(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            agent.stop()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, drain)
        # Or every full collection would walk the million objects that importing torch has made.
        gc.freeze()
        if urls:
            resources.enter_context(stream)
        agent.run(stream, until_idle=until_idle)


def _camera_urls(cameras: tuple[str, ...]) -> dict[str, str]:
    """An error never quotes a value, which may hold a password."""
    urls: dict[str, str] = {}
    for number, camera in enumerate(cameras, 1):
        name, _, url = map(str.strip, camera.partition("="))
        if not name or "://" in name or not CAMERA_URL.fullmatch(url):
            raise click.UsageError(
                f"camera {number} is not like gate=rtsp://host/path or gate=http://host/path"
            )
        if urls.setdefault(name, url) != url:
            raise click.UsageError(f"two cameras are called {name!r}")
    return urls
