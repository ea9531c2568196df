"""Defects on a line of parts."""

import random
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import click
import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import oddframe
from benchmarks import peers
from benchmarks.drift import peer_patchcore
from benchmarks.drift.agent import agent_over, first_alert, raised_alerts
from benchmarks.drift.options import FOLDER, time_budget_option
from benchmarks.drift.streams import mixed, saved
from benchmarks.tables import markdown
from tests.support.data import DATA

_LINE = 400


@click.command(help="Each CATEGORY folder has `train`, `good` and `bad`, of one size.")
@click.argument("categories", nargs=-1, type=FOLDER)
@click.option("--patchcore", is_flag=True, help="Also run anomalib's, in an environment of its own.")
@click.option("--peer-images", default=1000, help="PatchCore learns from no more.")
@click.option("--coreset", default=0.1, help="The share of their patches that it keeps.")
@click.option("--told", is_flag=True, help="Say that they are parts, rather than let the pixels tell.")
@time_budget_option
def parts(categories, patchcore, peer_images, coreset, told, time_budget):
    rows, learn = [], {"time_budget": time_budget} | ({"kind": "parts"} if told else {})
    for category in categories or sorted((DATA / "parts").iterdir()):
        train, good, bad = (sorted((category / name).iterdir()) for name in ("train", "good", "bad"))
        baseline = oddframe.fit(train, device="cpu", **learn)
        baseline.score(good[:1])
        began = time.process_time()
        surprise = [result.surprise for result in baseline.score(good + bad)]
        results = {"": (surprise, time.process_time() - began)}
        if patchcore:
            sets = train[:peer_images], good + bad
            pixels = [np.array([Image.open(path).convert("RGB") for path in each]) for each in sets]
            results["PatchCore: "] = peers.ask(
                "anomalib", "2.9.0", peer_patchcore.__file__, pixels, str(coreset), OMP_NUM_THREADS="1"
            )
        row = {"Parts": category.name, "Taken for": baseline.summary.kind}
        for name, (scores, seconds) in results.items():
            row[f"{name}AUROC"] = f"{roc_auc_score([0] * len(good) + [1] * len(bad), scores):.3f}"
            row[f"{name}CPU ms"] = f"{1000 * seconds / len(scores):.0f}"
        rows.append(row | _line(train, good, bad, learn))
        print(rows[-1], file=sys.stderr, flush=True)
    print(markdown(rows))


def _line(train, good, bad, learn):
    """There are too few parts for a line, so the agent learns from `train` and good ones come round again."""
    draw, start = random.Random(0), len(train) + len(good)
    bad = draw.sample(bad, len(bad))
    line = mixed([draw.choice(good) for _ in range(_LINE)], bad, 0.1, draw)
    images = [_unique(path, draw) for path in train + good + line]
    settings = "".join(
        f"learn.{key} = {value!r}\n" for key, value in (learn | {"frames": len(train)}).items()
    )
    with agent_over({"line": images}, settings=settings) as (folder, db):
        with closing(sqlite3.connect(folder / "oddframe.db")) as connection:
            ranked = connection.execute("SELECT file FROM frame_scores ORDER BY surprise DESC")
            order = [int(Path(file).stem) - start for (file,) in ranked]
        first = first_alert("", raised_alerts(db, "line"), start)
    defects = {place for place, path in enumerate(line) if path in bad}
    top = [place for place in order if place >= 0][: len(defects)]
    return {
        "Of k defects, in the top k": f"{len(defects.intersection(top))} of {len(defects)}",
        "Alerts on good parts": first["Early alerts"],
        "Alert at 10% defects": f"{first['Alert after']}: {first['Reason']}",
    }


def _unique(path, draw):
    """With a little sensor noise, so that a part that comes round again is no duplicate."""
    pixels = np.array(Image.open(path).convert("RGB"))
    noise = np.random.default_rng(draw.getrandbits(32)).integers(-1, 2, pixels.shape)
    return saved(Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)), "PPM")
