from pathlib import Path

import click

from oddframe.cli.configured import settings
from oddframe.cli.logs import start_logging
from oddframe.cli.options import FPS, images_argument
from oddframe.cli.output import progress_bars
from oddframe.text import printable


@click.command("send")
@images_argument
@click.option("--kafka", required=True, metavar="HOST:PORT", help="Bootstrap servers, separated by commas.")
@click.option("--topic", required=True, help="The topic to write to.")
@click.option("--source", help="The source's name, sent as each message's key.  [default: the topic's name]")
@click.option("--fps", type=FPS, help="Images a second.  [default: no limit]")
def command(images: tuple[Path, ...], kafka: str, topic: str, source: str | None, fps: float | None) -> None:
    """Publish images to a Kafka topic, in order."""
    from oddframe.imaging.inputs import find_images
    from oddframe.inputs.publish import publish

    start_logging()
    found = find_images(images)
    failures = []
    with progress_bars() as bars:
        task = bars.add_task("Sending", total=len(found))

        def report(name: str, error: str | None) -> None:
            bars.advance(task)
            if error:
                failures.append(printable(f"{name}: {error}"))

        publish(found, kafka, topic, settings().kafka_client, source=source or topic, fps=fps, report=report)
    click.echo(f"Sent {len(found) - len(failures)} images to {topic}.", err=True)
    if failures:
        raise click.ClickException("\n".join([f"{len(failures)} were not sent:", *failures[:20]]))
