import threading
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.logs import start_logging
from oddframe.cli.options import FPS
from oddframe.cli.output import progress_bars
from oddframe.cli.run import CAMERA_URL
from oddframe.text import printable

_NAMED_FAILURES = 20


@click.command("send")
@click.argument("images", nargs=-1, required=True)
@click.option("--kafka", required=True, metavar="HOST:PORT", help="Bootstrap servers, separated by commas.")
@click.option("--topic", required=True, help="The topic to write to.")
@click.option("--source", help="The source's name, sent as each message's key.  [default: the topic's name]")
@click.option("--fps", type=FPS, help="Images a second.  [default: no limit]")
def command(images: tuple[str, ...], kafka: str, topic: str, source: str | None, fps: float | None) -> None:
    """Publish images or the frames of videos to a Kafka topic, in order.

    Given a camera's rtsp:// or http:// address instead, it goes on until it is interrupted.
    """
    from oddframe.imaging.inputs import Found, find_files, is_video_name, with_frames
    from oddframe.inputs.cameras import watch
    from oddframe.inputs.publish import publish

    start_logging()
    given, source, total = settings(), source or topic, None
    found: Iterable[Found]
    if any("://" in each for each in images):
        if len(images) > 1 or not CAMERA_URL.fullmatch(images[0]) or fps:
            raise click.UsageError(
                "a camera is one rtsp:// or http:// address, alone; video.fps sets its rate"
            )
        found = (("a frame", jpeg) for jpeg in watch(source, images[0], given.video.fps, threading.Event()))
    else:
        files = find_files([Path(each) for each in images], partial(click.echo, err=True))
        found = with_frames(files, given.video.fps)
        total = None if any(is_video_name(name) for name, _ in files) else len(files)
    sent, failed = 0, 0
    with progress_bars() as bars:
        task = bars.add_task("Sending", total=total)

        def report(name: str, error: str | None) -> None:
            nonlocal sent, failed
            bars.advance(task)
            sent, failed = sent + (not error), failed + bool(error)
            if error and failed <= _NAMED_FAILURES:
                bars.console.out(printable(f"{name}: {error}"), highlight=False)

        publish(found, kafka, topic, given.kafka_client, source=source, fps=fps, report=report)
    click.echo(f"Sent {sent} images to {topic}.", err=True)
    if failed:
        raise click.ClickException(f"{failed} were not sent")
