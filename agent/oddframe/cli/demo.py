import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from oddframe.cli import alerts, top
from oddframe.cli.logs import start_logging
from oddframe.cli.options import device_option
from oddframe.cli.output import print_rows

_INTRODUCTION = """\
Three cameras and a shop's uploads, all drawn by oddframe itself, have been running for two minutes.
Something covered the conveyor's lens for a while, and the dock's has gone out of focus.
Since an update of the shop's app, most of its photos arrive on their side.
The agent is told none of that: it learns each source from its first minute, then scores the rest.
"""


@click.command("demo")
@click.option("--exit", "end", is_flag=True, help="Print the result and end, instead of serving the console.")
@click.option("--db", metavar="URL", help="An empty database to fill.  [default: a temporary one]")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The console's port; 0 picks a free one."
)
@device_option
def command(end: bool, db: str | None, port: int, device: str) -> None:
    """Run the agent on simulated cameras and uploads. Two cameras fail, and the uploads drift."""
    click.echo(_INTRODUCTION, err=True)
    start_logging("text")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    from oddframe.demo.run import Demo
    from oddframe.service.metrics import Metrics
    from oddframe.store import alerts as incidents
    from oddframe.store import sources
    from oddframe.store.database import Database
    from oddframe.store.top import top as oddest

    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="oddframe-demo-")))
        database = resources.enter_context(Database(db or f"sqlite:///{folder}/demo.db", create=True))
        with database.read() as connection:
            if sources.every(connection):
                raise click.ClickException(
                    f"{database.name} already holds sources; the demo needs an empty one"
                )
        demo = Demo(database, folder / "frames", device)
        demo.replay()
        with database.read() as connection:
            click.echo("\nThe oddest frames, one an episode:")
            print_rows(top.COLUMNS[:-1], map(top.row, oddest(connection, 6)), "table")
            click.echo("\nAlerts:")
            shown = ("source", "rule", "state", "reason", "evidence")
            print_rows(shown, (alerts.row(each.alert) for each in incidents.listing(connection)), "table")
        if not end:
            from oddframe.web.server import serving

            metrics = Metrics()
            url = resources.enter_context(
                serving(database, host="127.0.0.1", port=port, token=None, metrics=metrics)
            )
            click.echo(f"\nThe sources are live, and the console is at {url}. Ctrl-C ends the demo.")
            with suppress(KeyboardInterrupt):
                demo.go_live(metrics)
