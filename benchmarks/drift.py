"""Does an agent with default settings notice drift in uploads and bad parts, and stay quiet otherwise?

In a PHOTOS folder, a picture's class is the name of its folder at --depth, counting from 0.
"""

import io
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image, ImageDraw
from sklearn.metrics import roc_auc_score

import oddframe
from benchmarks.tables import markdown
from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import DEFAULTS
from oddframe.rules.backtest import backtest
from oddframe.store import alerts, observations
from oddframe.store.database import Database
from tests.support.agents import produce
from tests.support.data import DATA
from tests.support.kafka import broker, create_topic

LEARNT, CLEAN, LEAD, DRIFTED = 600, 1500, 150, 200
RESAMPLED = 100_000
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group(help=__doc__)
def main():
    torch.set_num_threads(1)


@main.command(help="Clean uploads, and each drift against the baseline that the agent learnt from them.")
@click.argument("photos", type=FOLDER)
@click.option("--new", required=True, help="The class to leave out, and then to add.")
@click.option("--depth", default=1)
def uploads(photos, new, depth):
    classes, draw = _classes(photos, depth), random.Random(0)
    added = classes.pop(new)
    normal = _shuffled(classes, draw)
    clean, rest = normal[: LEARNT + CLEAN], normal[LEARNT + CLEAN :]
    with _agent({"clean": map(Path.read_bytes, clean)}) as (folder, db):
        raised = _alerts(db, "clean")
        frames = [each for each in observations.stored(db, "clean") if not each.collected]
        drawn = (
            replace(draw.choice(frames), frame_id=n, event_time=n, arrived_at=n) for n in range(RESAMPLED)
        )
        resampled = backtest(DEFAULTS, partial(stored_reference, db), "clean", drawn)
        print(f"{len(frames)} clean uploads: {raised or 'no alert'}. {RESAMPLED} resampled: ", end="")
        print([alert.reason for alert in resampled] or "no alert", flush=True)
        _call(folder, "baselines", "export", "clean", "--out", "learnt.baseline")
        lead, later = clean[-LEAD:], rest[:DRIFTED]
        streams = {
            name: [*map(Path.read_bytes, lead), *images]
            for name, images in _drifts(later, new, added, draw).items()
        }
        with _agent(streams, "--baseline", folder / "learnt.baseline") as (_, drifted):
            print(markdown([_row(name, _alerts(drifted, name), LEAD) for name in streams]))


@main.command(help="Each class is left out of what is learnt, and then makes up a fifth of the uploads.")
@click.argument("photos", type=FOLDER)
@click.option("--depth", default=1)
@click.option("--least", default=60, help="Smaller classes are never left out.")
def classes(photos, depth, least):
    found, rows = _classes(photos, depth), []
    for name in (name for name in found if len(found[name]) >= least):
        draw = random.Random(0)
        normal = _shuffled({other: each for other, each in found.items() if other != name}, draw)
        start = LEARNT + LEAD
        mixed = _mixed(normal[start : start + DRIFTED], _shuffled({name: found[name]}, draw), 0.2, draw)
        with _agent({name: map(Path.read_bytes, normal[:start] + mixed)}) as (_, db):
            rows.append(_row(f"20% {name}", _alerts(db, name), start))
            print(rows[-1], file=sys.stderr, flush=True)
    print(markdown(rows))


@main.command(help="Each CATEGORY folder has `train`, `good` and `bad`.")
@click.argument("categories", nargs=-1, type=FOLDER)
def parts(categories):
    rows = []
    for category in categories or sorted((DATA / "parts").iterdir()):
        train, good, bad = (sorted((category / name).iterdir()) for name in ("train", "good", "bad"))
        row, draw, truth = {"Parts": category.name}, random.Random(0), [0] * len(good) + [1] * len(bad)
        for column, semantic in (("AUROC", None), ("AUROC without features", False)):
            baseline = oddframe.fit(train, semantic=semantic, device="cpu")
            baseline.score(good[:1])
            began = time.process_time()
            surprise = [result.surprise for result in baseline.score(good + bad)]
            row.setdefault("CPU ms an image", f"{1000 * (time.process_time() - began) / len(truth):.0f}")
            row[column] = f"{roc_auc_score(truth, surprise):.3f}"
        # There are too few parts for a line, so the agent learns from `train` and good ones come round again.
        draw.shuffle(bad)
        line = _mixed([draw.choice(good) for _ in range(400)], bad, 0.1, draw)
        streams = {"good": train + good, "line": train + good + line}
        streams = {name: [_unique(path, draw) for path in paths] for name, paths in streams.items()}
        with _agent(streams, settings=f"learn.frames = {len(train)}") as (folder, db):
            start, defects = len(train) + len(good), {place for place, path in enumerate(line) if path in bad}
            with closing(sqlite3.connect(folder / "oddframe.db")) as connection:
                ranked = "SELECT file FROM frame_scores WHERE source = 'line' ORDER BY surprise DESC"
                order = [int(Path(file).stem) - start for (file,) in connection.execute(ranked)]
            top = [place for place in order if place >= 0][: len(defects)]
            row["Of k defects, in the top k"] = f"{len(defects.intersection(top))} of {len(defects)}"
            row["Alerts on good parts"] = len(_alerts(db, "good"))
            first = _row("", _alerts(db, "line"), start)
            row["Alert at 10% defects"] = f"{first['Alert after']}: {first['Reason']}"
        rows.append(row)
    print(markdown(rows))


@main.command(help="CPU time from Kafka to SQL, against a plain pass of ResNet-18 at 224 pixels.")
@click.argument("photos", type=FOLDER)
def speed(photos):
    import transformers

    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    config = transformers.ResNetConfig(hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, layer_type="basic")
    network, pixels = transformers.ResNetModel(config).to(dtype).eval(), torch.rand(4, 3, 224, 224).to(dtype)

    @torch.no_grad()
    def plain_pass(batches=25):
        network(pixels)
        began = time.process_time()
        for _ in range(batches):
            network(pixels)
        return (time.process_time() - began) / batches / len(pixels)

    sets = {
        "uploads": _shuffled(_classes(photos, 1), random.Random(0))[:1100],
        "parts": sorted((DATA / "parts" / "transistor" / "train").iterdir()),
    }
    rows = []
    with broker() as address, tempfile.TemporaryDirectory() as folder:
        for name, paths in sets.items():
            oddframe.fit(paths[:300], device="cpu").save(Path(folder) / name)
            costs, passes = [], [plain_pass()]
            # The difference of two runs leaves out the start.
            for count in (100, 1100):
                produce(
                    address, topic := create_topic(address), map(Path.read_bytes, islice(cycle(paths), count))
                )
                before, given = _cpu_seconds(), ("--baseline", name, "--db", f"sqlite:///{topic}.db")
                _call(
                    folder,
                    "run",
                    "--kafka",
                    address,
                    "--topic",
                    topic,
                    "--until-idle",
                    "--workers",
                    "1",
                    *given,
                )
                costs.append(_cpu_seconds() - before)
                passes.append(plain_pass())
            cost, plain = (costs[1] - costs[0]) / 1000, np.median(passes)
            times = {"ms": f"{1000 * cost:.1f}", "Plain pass, ms": f"{1000 * plain:.1f}"}
            rows.append({"Images": name} | times | {"Ratio": f"{cost / plain:.2f}"})
    print(markdown(rows))


def _classes(photos, depth):
    found = defaultdict(list)
    for path in sorted(photos.rglob("*.jpg")):
        found[path.relative_to(photos).parts[depth]].append(path)
    return dict(sorted(found.items()))


def _shuffled(classes, draw):
    paths = [path for each in classes.values() for path in each]
    return draw.sample(paths, len(paths))


def _mixed(normal, others, share, draw):
    others = iter(others)
    return [next(others, each) if draw.random() < share else each for each in normal]


def _saved(image, form="JPEG", quality=95):
    image.save(out := io.BytesIO(), form, quality=quality)
    return out.getvalue()


def _unique(path, draw):
    """With a little sensor noise, so that a part that comes round again is no duplicate."""
    pixels = np.array(Image.open(path).convert("RGB"))
    noise = np.random.default_rng(draw.getrandbits(32)).integers(-1, 2, pixels.shape)
    return _saved(Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)), "PPM")


def _screenshot(photo, draw):
    page = Image.new("RGB", (photo.width, 2 * photo.width), "white")
    page.paste(photo.resize((photo.width * 3 // 4,) * 2), (photo.width // 8, photo.width // 4))
    for top in range(photo.width * 11 // 10, page.height, 22):
        words = "".join(draw.choices("abcdefghijklmnop    ", k=draw.randint(15, 45)))
        ImageDraw.Draw(page).text((16, top), words, "black", font_size=15)
    return page


def _drifts(later, new, added, draw):
    """Changed pictures are saved without loss, so that only the change itself can be noticed."""
    files, pets = [path.read_bytes() for path in later], sorted((DATA / "uploads" / "pets").iterdir())
    photos = [Image.open(path).convert("RGB") for path in later]

    def each(change):
        return [_saved(change(photo), "PPM") for photo in photos]

    swapped = each(lambda photo: Image.merge("RGB", photo.split()[::-1]))
    return {
        f"20% {new}": _mixed(files, map(Path.read_bytes, _shuffled({new: added}, draw)), 0.2, draw),
        "20% pets": _mixed(files, map(Path.read_bytes, pets), 0.2, draw),
        "All turned by 90°": each(lambda photo: photo.rotate(90, expand=True)),
        "All turned by 180°": each(lambda photo: photo.rotate(180)),
        "All resized to half": each(lambda photo: photo.reduce(2)),
        "20% BGR": [one if draw.random() < 0.2 else other for one, other in zip(swapped, files, strict=True)],
        "20 pictures make 80%": _mixed(files[20:], draw.choices(files[:20], k=DRIFTED), 0.8, draw),
        "One picture makes 50%": _mixed(files, files[:1] * DRIFTED, 0.5, draw),
        "20% screenshots": _mixed(
            files, (_saved(_screenshot(photo, draw)) for photo in photos[::-1]), 0.2, draw
        ),
        "All JPEG 30": [_saved(photo, quality=30) for photo in photos],
        "All BGR": swapped,
    }


def _call(folder, *arguments):
    subprocess.run(
        [sys.executable, "-m", "oddframe", *arguments], cwd=folder, check=True, capture_output=True
    )


@contextmanager
def _agent(streams, *options, settings=""):
    """Runs an agent over a folder with a source for each stream of encoded images."""
    with tempfile.TemporaryDirectory(prefix="oddframe-drift-") as name:
        folder, count = Path(name), 0
        for source, images in streams.items():
            (folder / "in" / source).mkdir(parents=True)
            for number, image in enumerate(images):
                (folder / "in" / source / f"{number:05}.jpg").write_bytes(image)
                count += 1
        (folder / "settings.toml").write_text(settings)
        before = _cpu_seconds()
        _call(
            folder,
            "run",
            "--folder",
            "in",
            "--until-idle",
            "--workers",
            "1",
            "--config",
            "settings.toml",
            *options,
        )
        print(f"{count} images in {_cpu_seconds() - before:.1f} s of CPU", file=sys.stderr)
        shutil.rmtree(folder / "in")
        with Database(f"sqlite:///{folder}/oddframe.db") as db:
            yield folder, db


def _cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _alerts(db, source):
    """(the number of the frame that raised it, its reason, its evidence), the first one first."""
    numbers = {each.frame_id: number for number, each in enumerate(observations.stored(db, source))}
    with db.read() as connection:
        raised = [each.alert for each in alerts.listing(connection, source=source)]
    return sorted(
        (numbers[each.fired_frame], each.reason, each.evidence) for each in raised if each.kind != "silent"
    )


def _row(name, raised, onset):
    late = [alert for alert in raised if alert[0] >= onset]
    return {
        "Drift": name,
        "Alert after": late[0][0] - onset + 1 if late else "none",
        "Reason": "; ".join(reason for _, reason, _ in late),
        "Early alerts": len(raised) - len(late),
        "Evidence": late[0][2] if late else "",
    }


if __name__ == "__main__":
    main()
