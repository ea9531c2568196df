"""Gives every flag a key in the TOML file and an ODDFRAME_* variable.

A flag wins over its variable, that over the command's own table (`[top]`), and that over a top-level key.
"""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oddframe.config import file
from oddframe.errors import ConfigError

if TYPE_CHECKING:
    from oddframe.config.settings import Settings

_PATH = "oddframe.config"


def configured(command: click.Command) -> click.Command:
    for leaf in _leaves(command):
        if any(param.name == "config" for param in leaf.params):
            continue
        leaf.params.append(
            click.Option(
                ["--config"],
                type=click.Path(dir_okay=False, path_type=Path),
                help="A TOML file of settings.",
                is_eager=True,
                expose_value=False,
                callback=_use_file,
            )
        )
        for key, option in _options(leaf).items():
            option.envvar = f"ODDFRAME_{key.upper()}"
    return command


def settings() -> Settings:
    """The tables, as the running command was given them."""
    ctx = click.get_current_context()
    if _PATH in ctx.meta:
        return _load(ctx, ctx.meta[_PATH])
    from oddframe.config.settings import validate

    return validate({}, "the ODDFRAME_* variables")


def reloader() -> Callable[[], Settings | None] | None:
    """A function that gives the settings again each time that their file has changed."""
    ctx = click.get_current_context()
    if (path := ctx.meta.get(_PATH)) is None:
        return None
    used = seen = _version(path)

    def reload() -> Settings | None:
        nonlocal used, seen
        before, seen = seen, _version(path)
        # Only once it has stood still: an editor may empty the file before it writes it.
        if seen == used or seen != before:
            return None
        used = seen
        return _load(ctx, path)

    return reload


def _version(path: Path) -> tuple[int, int] | None:
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None


def _load(ctx: click.Context, path: Path) -> Settings:
    from oddframe.config.settings import validate

    return validate(_tables(ctx, path, file.read(path)), str(path))


def _leaves(command: click.Command) -> Iterator[click.Command]:
    if isinstance(command, click.Group):
        yield from command.commands.values()
    else:
        yield command


def _options(command: click.Command) -> dict[str, click.Option]:
    """By key: the flag's long name, with underscores."""
    return {
        max(option.opts, key=len).lstrip("-").replace("-", "_"): option
        for leaf in _leaves(command)
        for option in leaf.params
        if isinstance(option, click.Option)
    }


def _tables(ctx: click.Context, path: Path, content: Mapping[str, Any]) -> dict[str, Any]:
    """What is left of the file without the flags' keys, which are checked on the way."""
    from oddframe.config.settings import Settings

    root = ctx.find_root().command
    assert isinstance(root, click.Group)
    commands = {name: root.get_command(ctx, name) for name in root.list_commands(ctx)}
    flags = {name: _options(command) for name, command in commands.items() if command}
    every_flag = {key for options in flags.values() for key in options}
    tables = {}
    for key, value in content.items():
        if not isinstance(value, dict) and key in every_flag:
            continue
        if isinstance(value, dict) and key in flags:
            for inner in value.keys() - flags[key].keys():
                raise ConfigError(f"{path}: [{key}] has the unknown key {inner!r}{_hint(inner, flags[key])}")
        elif key in every_flag:
            hint = " Client settings go under [kafka_client]." if key == "kafka" else ""
            raise ConfigError(f"{path}: {key} takes a value, not a table.{hint}")
        elif key in Settings.model_fields:
            tables[key] = value
        else:
            kind = "table" if isinstance(value, dict) else "key"
            raise ConfigError(
                f"{path}: unknown {kind} {key!r}{_hint(key, [*every_flag, *Settings.model_fields])}"
            )
    return tables


def _hint(key: str, known: Any) -> str:
    return "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(key, known, 1))


def _use_file(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    ctx.meta[_PATH] = path
    _load(ctx, path)
    content = file.read(path)
    content |= content.get(ctx.find_root().invoked_subcommand or "", {})
    ctx.default_map = {
        str(option.name): _as_typed(path, key, content[key], option)
        for key, option in _options(ctx.command).items()
        if key in content
    }


def _as_typed(path: Path, key: str, value: object, option: click.Option) -> str | list[str]:
    """As text, so that the file's values meet the same checks as the command line's."""
    if isinstance(value, list):
        if not option.multiple:
            raise ConfigError(f"{path}: {key} takes one value, not a list")
        return [str(item) for item in value]
    return [str(value)] if option.multiple else str(value)
