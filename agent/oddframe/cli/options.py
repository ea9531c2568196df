"""Options that several commands share."""

import time

import click

db_option = click.option(
    "--db", default="sqlite:///oddframe.db", metavar="URL", help="The database, as an SQLAlchemy URL."
)
device_option = click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
host_option = click.option(
    "--host", default="127.0.0.1", help="The address to serve on. Any but loopback needs --token."
)
token_option = click.option(
    "--token", help="The secret that the console and API ask for. Prefer ODDFRAME_TOKEN."
)


class Moment(click.ParamType[float]):
    """How long ago, or a date and time."""

    name = "moment"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from oddframe.config.moment import parse_moment

        try:
            return parse_moment(value, time.time())
        except ValueError as error:
            self.fail(str(error))


since_option = click.option("--since", type=Moment(), help="From this long ago (1h), or this ISO time.")
until_option = click.option("--until", type=Moment(), help="Up to this long ago, or this ISO time.")
