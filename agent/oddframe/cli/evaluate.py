from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oddframe.cli.configured import settings
from oddframe.cli.options import FILE, PATH, Number, db_option, device_option
from oddframe.cli.output import check_output, format_option, print_rows, progress_bars, writing
from oddframe.errors import InputError
from oddframe.records import Payload, Score
from oddframe.text import printable

if TYPE_CHECKING:
    from oddframe.baselines.file import Baseline
    from oddframe.reports.evaluation.statistics import ScoredSet

_COLUMNS = ("odd", "score", "auroc", "auroc_low", "auroc_high", "fpr_at_95")
_RATE = Number(0, 1, min_open=True, max_open=True)

_Found = Sequence[tuple[str, "Payload | Path"]]


@click.command("evaluate")
@click.option("--baseline", type=PATH, help="A file that `fit` wrote. With --marks, only its frames count.")
@click.option("--normal", multiple=True, type=PATH, help="Normal images that the baseline has not seen.")
@click.option("--odd", multiple=True, type=PATH, help="One set of odd images. Repeat for more.")
@click.option(
    "--marks",
    is_flag=True,
    help="Add the frames that are marked in --db: fine ones as normal, and odd ones as a set.",
)
@db_option
@click.option("--source", help="Only this source's marks, and a rule for it alone.")
@click.option(
    "--false-positive-rate", type=_RATE, help="Print a rule that flags this share of normal images."
)
@click.option("--false-negative-rate", type=_RATE, help="Print a rule that misses this share of odd images.")
@click.option(
    "--score",
    "by",
    default="surprise",
    type=click.Choice(["surprise", "s", "detail_s", "nll", "complexity"]),
    help="The score of the rule, and of the report's worst misses.",
)
@click.option("--report", type=FILE, help="Write an HTML report here.")
@device_option
@format_option
def command(
    baseline: Path | None,
    normal: tuple[Path, ...],
    odd: tuple[Path, ...],
    marks: bool,
    db: str,
    source: str | None,
    false_positive_rate: float | None,
    false_negative_rate: float | None,
    by: str,
    report: Path | None,
    device: str,
    form: str,
) -> None:
    """Measure how well each score tells odd images from normal ones.

    A row for each odd set and score gives the AUROC, its 95% interval, and the false-positive rate at 95% recall.
    """
    if false_positive_rate and false_negative_rate:
        raise click.UsageError(
            "give one of --false-positive-rate and --false-negative-rate: each decides the other"
        )
    if not (marks or (normal and odd)):
        raise click.UsageError("give --normal and --odd, or --marks")
    if not baseline and (normal or odd or report):
        raise click.UsageError("--normal, --odd and --report need --baseline")
    if report and baseline:
        check_output(report, [baseline, *normal, *odd])

    from oddframe.baselines.file import Baseline
    from oddframe.imaging.inputs import find_images

    loaded = Baseline.load(baseline) if baseline else None
    found = [
        (", ".join(map(str, paths)), find_images(paths))
        for paths in (normal, *([path] for path in odd))
        if paths
    ]

    from oddframe.reports.evaluation.statistics import compare
    from oddframe.reports.evaluation.threshold import choose_threshold

    scored = _score(found, loaded, device) if loaded and found else []
    usual, *odd_sets = _with_marks(scored, bool(normal), db, source, loaded) if marks else scored
    rows = (
        {"odd": images.name, "score": score, **dataclasses.asdict(separation)}
        for images in odd_sets
        for score, separation in compare(usual, images).items()
    )
    print_rows(_COLUMNS, rows, form)

    if lacking := [images.name for images in (usual, *odd_sets) if by not in images.scores]:
        raise InputError(f"some images of {lacking[0]} are too small to have {by}; choose another --score")
    threshold = None
    if rate := false_positive_rate or false_negative_rate:
        threshold = choose_threshold(usual, odd_sets, by, "normal" if false_positive_rate else "odd", rate)
        threshold = dataclasses.replace(threshold, source=source if marks else None)
        click.echo(f"\n{threshold.rule}", err=form != "table")
    if report and loaded:
        from oddframe.reports.evaluation.report import render

        with writing(report):
            report.write_text(render(loaded, usual, odd_sets, threshold, settings().images, by), "utf-8")


def _with_marks(
    scored: Sequence[ScoredSet], has_normal: bool, db: str, source: str | None, baseline: Baseline | None
) -> list[ScoredSet]:
    """The normal set, and then the odd ones."""
    from oddframe.reports.evaluation.marked import joined, marked_sets
    from oddframe.store.database import Database

    with Database(db) as database, database.read() as connection:
        marked = marked_sets(connection, source, baseline.hash if baseline else None)
    normal, odd = [*scored[:has_normal]], [*scored[has_normal:]]
    for label, sets, option in (("fine", normal, "--normal"), ("odd", odd, "--odd")):
        sets += [marked[label]] if label in marked else []
        if not sets:
            which = "that this baseline scored" if baseline else "with a score"
            raise InputError(f"no frame {which} is marked {label}; mark some, or give {option}")
    if not marked:
        raise InputError("no frame that this baseline scored is marked; `oddframe marks` lists the marks")
    if not has_normal:
        click.echo(
            "Frames that were marked fine are the oddest normal ones: others are flagged less.", err=True
        )
    return [joined(normal), *odd]


def _score(sets: Sequence[tuple[str, _Found]], baseline: Baseline, device: str) -> list[ScoredSet]:
    from oddframe.baselines.scorer import Scorer, score_images
    from oddframe.imaging.pool import Pool
    from oddframe.reports.evaluation.statistics import ScoredSet, tabulate

    scorer, scored = Scorer(baseline, device), []
    with Pool(settings().images) as pool, progress_bars() as bars:
        task = bars.add_task("Scoring", total=sum(len(found) for _, found in sets))
        for name, found in sets:
            images, scores, failures = [], [], []
            for image, outcome in zip(
                found, score_images((each for _, each in found), scorer, pool), strict=True
            ):
                bars.advance(task)
                if isinstance(outcome, Score):
                    images.append(image)
                    scores.append(outcome)
                else:
                    failures.append(printable(f"{image[0]}: {outcome}"))
            if not scores:
                raise InputError(f"no image of {name} can be scored; the first is {failures[0]}")
            if failures:
                click.echo(
                    f"Left out {len(failures)} of {len(found)} images; the first is {failures[0]}", err=True
                )
            scored.append(ScoredSet(name, images, tabulate(scores, baseline.summary.scene.nll)))
    return scored
