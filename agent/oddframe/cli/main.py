"""The `oddframe` command."""

import importlib
from typing import Any

import click

from oddframe.cli.configured import configured
from oddframe.errors import OddframeError

_COMMANDS = [
    *("demo", "fit", "score", "evaluate", "sample", "explain"),
    *("send", "inspect", "run", "serve"),
    *("top", "alerts", "sources", "retire", "baselines", "backtest", "test-alert"),
]


class _Commands(click.Group):
    """Each command lives in the module of its name, which is imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"oddframe.cli.{cmd_name.replace('-', '_')}")
        return configured(module.command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OddframeError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="oddframe")
def main() -> None:
    """Say when a vision pipeline's images stop looking normal."""
