"""What commands write: rows on standard output, progress on standard error, and files."""

from __future__ import annotations

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddframe.errors import InputError
from oddframe.text import inert, printable

if TYPE_CHECKING:
    from rich.progress import Progress

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "jsonl"]),
    default="table",
    help="How to print rows.",
)


def print_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]], form: str) -> None:
    """CSV and JSON lines are written as the rows come; a table waits for the last to know its widths."""
    if form == "jsonl":
        for row in rows:
            print(json.dumps({column: row[column] for column in columns}, allow_nan=False))
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([inert(row[column]) for column in columns] for row in rows)
    else:
        lines = [list(columns), *([_shown(row[column]) for column in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def _shown(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


def progress_bars() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), redirect_stdout=False)


def check_output(out: Path, inputs: Iterable[Path]) -> None:
    """Called before the work, which may be long."""
    with writing(out):
        if not out.parent.is_dir():
            raise InputError(f"cannot write {out}: there is no folder {out.parent}")
        if out.exists() and any(given.exists() and out.samefile(given) for given in inputs):
            raise InputError(f"cannot write {out}: that would overwrite an input; choose another path")


@contextmanager
def writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; choose another path") from error
