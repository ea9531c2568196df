import signal
import threading

import click

from oddframe.cli.configured import settings
from oddframe.cli.logs import log_format_option, log_level_option, start_logging
from oddframe.cli.options import allow_host_option, db_option, host_option, token_option


def host_names(allowed_hosts: tuple[str, ...]) -> list[str]:
    """With the one that notifications link to."""
    console = settings().notify.console_url
    return [*allowed_hosts, console.host] if console and console.host else list(allowed_hosts)


@click.command("serve")
@db_option
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free one.")
@host_option
@token_option
@allow_host_option
@log_format_option
@log_level_option
def command(
    db: str,
    port: int,
    host: str,
    token: str | None,
    allowed_hosts: tuple[str, ...],
    log_format: str,
    log_level: str,
) -> None:
    """Serve the console and the HTTP API."""
    start_logging(log_format, log_level)
    from oddframe.store.database import Database
    from oddframe.web.server import serving

    stop = threading.Event()
    with (
        Database(db, create=True) as database,
        serving(database, host=host, port=port, token=token, names=host_names(allowed_hosts)) as url,
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        click.echo(f"The console of {database.name} is at {url}", err=True)
        stop.wait()
