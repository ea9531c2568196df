"""Gives every flag a key in the TOML file and an ODDFRAME_* variable.

A flag wins over its variable, that over the command's own table (`[top]`), and that over a top-level key.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from oddframe.cli.options import FILE
from oddframe.config import file
from oddframe.errors import ConfigError
from oddframe.text import did_you_mean

if TYPE_CHECKING:
    from oddframe.config.settings import Settings

_META_KEY = "oddframe.config"


class _File(NamedTuple):
    """The settings file, as it was when the command started."""

    path: Path
    version: tuple[int, int] | None
    settings: Settings


def configured(command: click.Command) -> click.Command:
    for leaf in _leaves(command):
        for key, option in _options(leaf).items():
            option.envvar = f"ODDFRAME_{key.upper()}"
        click.option(
            "--config",
            type=FILE,
            envvar="ODDFRAME_CONFIG",
            help="A TOML file of settings. Any option can be a key in it, or an ODDFRAME_* variable.",
            is_eager=True,
            expose_value=False,
            callback=_use_file,
        )(leaf)
    return command


def settings() -> Settings:
    """The tables, as the running command was given them."""
    from oddframe.config.settings import validate

    given: _File | None = click.get_current_context().meta.get(_META_KEY)
    return given.settings if given else validate({}, "the ODDFRAME_* variables")


def reloader() -> Callable[[], Settings | None] | None:
    """A function that gives the settings again each time that their file has changed."""
    ctx = click.get_current_context()
    given: _File | None = ctx.meta.get(_META_KEY)
    # A pipe can be read only once.
    if given is None or not given.path.is_file():
        return None
    used = seen = given.version

    def reload() -> Settings | None:
        nonlocal used, seen
        before, seen = seen, _version(given.path)
        # Only once it has stood still: an editor may empty the file before it writes it.
        if seen == used or seen != before:
            return None
        used = seen
        return _validated(ctx, given.path, file.read(given.path))

    return reload


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _leaves(command: click.Command) -> Iterable[click.Command]:
    return command.commands.values() if isinstance(command, click.Group) else [command]


def _options(command: click.Command) -> dict[str, click.Option]:
    """By key: the flag's long name, with underscores."""
    return {
        max(option.opts, key=len).lstrip("-").replace("-", "_"): option
        for leaf in _leaves(command)
        for option in leaf.params
        if isinstance(option, click.Option) and option.expose_value
    }


def _validated(ctx: click.Context, path: Path, content: Mapping[str, Any]) -> Settings:
    """The file's tables. The rest of it must be the keys of flags."""
    from oddframe.config.settings import Settings, validate

    root = ctx.find_root().command
    assert isinstance(root, click.Group)
    flags = {name: _options(command) for name, command in root.commands.items()}
    every_flag = {key for options in flags.values() for key in options}
    tables = {}
    for key, value in content.items():
        is_table = isinstance(value, dict)
        if key in Settings.model_fields:
            tables[key] = value
        elif key in flags and is_table:
            if unknown := [inner for inner in value if inner not in flags[key]]:
                hint = did_you_mean(unknown[0], flags[key])
                raise ConfigError(f"{path}: [{key}] has the unknown key {unknown[0]!r}{hint}")
        elif key not in every_flag:
            hint = did_you_mean(key, [*Settings.model_fields, *(flags if is_table else every_flag)])
            raise ConfigError(f"{path}: unknown {'table' if is_table else 'key'} {key!r}{hint}")
        elif is_table:
            hint = " Client settings go under [kafka_client]." if key == "kafka" else ""
            raise ConfigError(f"{path}: {key} takes a value, not a table.{hint}")
    return validate(tables, str(path))


def _use_file(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    version, content = _version(path), file.read(path)
    ctx.meta[_META_KEY] = _File(path, version, _validated(ctx, path, content))
    # `score` is the name of both a command and a flag.
    values = {key: value for key, value in content.items() if not isinstance(value, dict)}
    if isinstance(own := content.get(str(ctx.find_root().invoked_subcommand)), dict):
        values |= own
    ctx.default_map = {
        str(option.name): _default(ctx, option, values[key], f"{path}: {key}")
        for key, option in _options(ctx.command).items()
        if key in values
    }


def _default(ctx: click.Context, option: click.Option, value: object, place: str) -> Callable[[], object]:
    """A function, so that a value that a flag overrides is not checked, and --help prints no secret."""

    def checked() -> str | list[str]:
        if isinstance(value, list) and not option.multiple:
            raise ConfigError(f"{place} takes one value, not a list")
        # As text, so that the file's values meet the same checks as the command line's.
        texts = [str(item) for item in (value if isinstance(value, list) else [value])]
        try:
            for text in texts:
                option.type.convert(text, option, ctx)
        except click.BadParameter as error:
            raise ConfigError(f"{place}: {error.message}") from None
        return texts if option.multiple else texts[0]

    return checked
