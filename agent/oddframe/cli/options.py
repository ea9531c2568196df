"""Options and arguments that several commands share."""

import math
import time
from pathlib import Path
from typing import Any

import click

from oddframe.config import DEFAULT_DB

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


class Number(click.FloatRange):
    """FloatRange lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"it must be a number between {self.min} and {self.max}")
        return number


class Moment(click.ParamType[float]):
    """How long ago, or a date and time."""

    name = "moment"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from oddframe.config.moment import parse_moment

        try:
            return parse_moment(value, time.time())
        except ValueError as error:
            self.fail(str(error))


class Name(click.types.StringParamType):
    """It may hold spaces, at which click would split the variable of a repeatable flag."""

    envvar_list_splitter = "\n"


FPS = Number(1e-5, 1_000_000)

images_argument = click.argument("images", nargs=-1, required=True, type=PATH)
sources_argument = click.argument("names", metavar="SOURCE...", nargs=-1, required=True)

baseline_option = click.option("--baseline", required=True, type=PATH, help="A file that `fit` wrote.")
db_option = click.option(
    "--db", default=DEFAULT_DB, metavar="URL", help="The database, as an SQLAlchemy URL."
)
device_option = click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
since_option = click.option("--since", type=Moment(), help="From this long ago (1h), or this ISO time.")
until_option = click.option("--until", type=Moment(), help="Up to this long ago, or this ISO time.")

host_option = click.option(
    "--host", default="127.0.0.1", help="The address to serve on. Any but loopback needs --token."
)
token_option = click.option(
    "--token", help="The secret that the console and API ask for. Prefer ODDFRAME_TOKEN."
)
allow_host_option = click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A host name that the server is reached by. May be repeated.",
)
