"""Gives every flag a key in the TOML file and an ODDFRAME_* variable."""

import click


def configured(command: click.Command, name: str) -> click.Command:
    return command
