"""Reads the TOML file. It imports nothing heavy, since every command may pass through here."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from oddframe.errors import ConfigError

_MAX_BYTES = 1 << 20
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")


def read(path: Path) -> dict[str, Any]:
    """The file's keys and tables, with each ${NAME} in a string taken from the environment."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ConfigError(f"{path} is over {_MAX_BYTES} bytes, too large for a settings file")
        table: dict[str, Any] = _expanded(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text goes in \"straight quotes\", or 'single ones' if it has a \\"
        ) from None
    except KeyError as error:
        raise ConfigError(f"{path} uses ${{{error.args[0]}}}, which is not set in the environment") from None
    return table


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: match[0][1:] if match[1] else os.environ[match[2]], value)
    return value
