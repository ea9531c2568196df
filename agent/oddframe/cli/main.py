"""The `oddframe` command."""

import importlib
from typing import Any

import click

from oddframe.cli.configured import configured
from oddframe.errors import OddframeError
from oddframe.text import printable

_MODULES = [
    *("demo", "simulate", "fit", "score", "evaluate", "sample", "explain"),
    *("send", "inspect", "run", "serve"),
    *("top", "alerts", "mark", "marks", "report", "sources", "retire", "baselines", "backtest", "test_alert"),
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, where click would sort them."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OddframeError as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from error


@click.group(
    cls=_Commands,
    commands=[configured(importlib.import_module(f"oddframe.cli.{name}").command) for name in _MODULES],
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="oddframe")
def main() -> None:
    """Say when a vision pipeline's images stop looking normal."""
