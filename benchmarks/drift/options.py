"""What the commands have in common."""

from pathlib import Path

import click

from oddframe.config.service import SourceLearning

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
time_budget_option = click.option(
    "--time-budget",
    default=SourceLearning().time_budget,
    help="Seconds for a fit. Raise it on a busy machine, where the fit would see fewer pictures than on an idle one.",
)
