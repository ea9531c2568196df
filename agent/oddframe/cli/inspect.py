from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddframe.cli.configured import settings
from oddframe.cli.logs import start_logging
from oddframe.cli.options import FILE
from oddframe.errors import InputError
from oddframe.records import Frame, Message, Position
from oddframe.text import iso, printable

if TYPE_CHECKING:
    from oddframe.inputs.inspection import Inspection


@click.command("inspect")
@click.argument("files", nargs=-1, type=FILE)
@click.option("--kafka", metavar="HOST:PORT", help="Bootstrap servers, separated by commas.")
@click.option("--topic", "topics", multiple=True, help="A topic to look at. May be repeated.")
@click.option("--count", type=click.IntRange(1, 1000), default=12, help="How many messages of each topic.")
def command(files: tuple[Path, ...], kafka: str | None, topics: tuple[str, ...], count: int) -> None:
    """Print the settings that read a topic's messages.

    It looks at the latest ones, and joins no consumer group. FILES, each holding one saved message, can stand
    in for the topic.
    """
    if not files and not (kafka and topics):
        raise click.UsageError("give --kafka and --topic, or files that each hold one message")
    from oddframe.inputs.inspection import inspect
    from oddframe.inputs.sampling import latest_messages

    start_logging()
    given = settings()
    messages = [_saved(file, offset) for offset, file in enumerate(files)]
    where: dict[str, object] = {}
    if kafka and not files:
        messages = [
            each for topic in topics for each in latest_messages(kafka, topic, given.kafka_client, count)
        ]
        where = {"kafka": kafka, "topic": topics}
    found = inspect(messages, given.envelope, given.images)
    ours = given.envelope.model_dump(mode="json", exclude_defaults=True)
    for line in _report(found, where, ours):
        click.echo(printable(line))
    if not any(form for _, form in found.frames) and "pointers.allow" not in found.settings:
        raise InputError("none of these messages could be read; the reason for each is above")


def _saved(file: Path, offset: int) -> Message:
    try:
        value = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    now = time.time()
    return Message(Position("kafka", "files", 0, offset, 0), value, sent_at=now, arrived_at=now)


def _report(found: Inspection, where: dict[str, object], given: dict[str, object]) -> Iterator[str]:
    """Valid TOML, with the description in comments."""
    read = sum(form is not None for _, form in found.frames)
    yield f"# With the settings below, {read} of these {len(found.frames)} images are read:"
    for frame, form in found.frames:
        yield f"#   {_described(frame, form)}"
    yield ""
    for key, value in where.items():
        yield f"{key} = {_toml(value)}"
    yield "[envelope]"
    kept = {key: value for key, value in given.items() if key not in found.settings}
    for key, value in kept.items():
        # These two may hold passwords.
        secret = key in ("pointers", "schema_registry")
        yield f"# {key}: keep as you have it." if secret else f"{key} = {_toml(value)}"
    for key in found.settings | found.notes:
        if key in found.notes:
            yield f"# {found.notes[key]}"
        if key in found.settings:
            yield f"{key} = {_toml(found.settings[key])}"


def _described(frame: Frame, form: str | None) -> str:
    place = f"{frame.position.origin}/{frame.position.partition}/{frame.position.offset}"
    if form is None:
        return f"{place}: rejected: {frame.error}"
    metadata = {
        "source": frame.source,
        "time": iso(frame.event_time),
        "id": frame.message_id,
        **(frame.meta or {}),
    }
    return f"{place}: {form}, " + ", ".join(
        f"{name} {value}" for name, value in metadata.items() if value is not None
    )


def _toml(value: object) -> str:
    """Strings, numbers and lists of them are written in TOML as they are in JSON."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
