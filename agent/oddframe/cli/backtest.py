from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from oddframe.cli.alerts import row
from oddframe.cli.configured import settings
from oddframe.cli.logs import start_logging
from oddframe.cli.options import FPS, PATH, db_option, device_option, since_option, until_option
from oddframe.cli.output import format_option, print_rows, progress_bars

_COLUMNS = ("rule", "kind", "reason", "fired_frame", "resolved_frame")


@click.command("backtest")
@click.argument("images", nargs=-1, type=PATH)
@click.option(
    "--baseline", type=PATH, help="What IMAGES are scored against. Without it, they are learnt from."
)
@click.option(
    "--fps",
    type=FPS,
    help="Frames a second.  [default: a video's own, else 10]",
)
@click.option(
    "--file-times", is_flag=True, help="Take each image's time from its file, as a watched folder does."
)
@click.option("--source", help="The name that rules see IMAGES under; or the one stored source to replay.")
@db_option
@since_option
@until_option
@device_option
@format_option
def command(
    images: tuple[Path, ...],
    baseline: Path | None,
    fps: float | None,
    file_times: bool,
    source: str | None,
    db: str,
    since: float | None,
    until: float | None,
    device: str,
    form: str,
) -> None:
    """List the alerts that the rules would have raised. Nothing is stored or sent.

    IMAGES, which may include video files, are replayed in order as one source. Without IMAGES, the scores in
    the database are. Frames are numbered from 0.
    """
    if not images:
        _refuse_flags("baseline", "fps", "file_times", because="is for IMAGES, and none were given")
    else:
        _refuse_flags("since", "until", because="is for stored scores, not IMAGES")
    if file_times:
        _refuse_flags("fps", because="and --file-times both set the frames' times; give one")
    start_logging("text", "warning")
    from oddframe.api.backtests import replay_files, replay_stored
    from oddframe.baselines.file import Baseline

    tables = settings()
    if images:
        loaded, source = Baseline.load(baseline) if baseline else None, source or images[0].resolve().stem
        for name in (rule.name for rule in tables.rules if not rule.selects(source)):
            click.echo(f"The rule {name!r} does not select the source {source!r}; see --source.", err=True)
        with progress_bars() as bars:
            track = partial(bars.track, description="Replaying")
            alerts = replay_files(
                images,
                loaded,
                tables,
                source=source,
                fps=fps,
                file_times=file_times,
                device=device,
                track=track,
            )
    else:
        alerts = replay_stored(db, tables.rules, source, since, until)
    stored = ("source",) * (not images) + ("started_at", "resolved_at") * (file_times or not images)
    also = ("also",) if form == "jsonl" else ()
    print_rows((*_COLUMNS, *stored, "evidence", *also), map(row, alerts), form)


def _refuse_flags(*names: str, because: str) -> None:
    """Only those that were typed: the file's keys and the variables serve other commands too."""
    for name in names:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} {because}")
