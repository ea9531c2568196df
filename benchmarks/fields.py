"""Does an agent find a fault that is confined to one value of a stored field, and stay quiet on harmless fields?

Uploads go through Kafka as JSON. The only setting is `envelope.meta`. The app version, user, country, phone and
confidence are made up, and each phone's pictures are tinted and exposed a little differently.
"""

import base64
import json
import random
import tempfile
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageFilter

from benchmarks.drift.agent import call, first_alert, raised_alerts
from benchmarks.drift.options import FOLDER
from benchmarks.drift.streams import saved
from benchmarks.drift.uploads import LEARNT, RESAMPLED
from benchmarks.tables import markdown
from oddframe.baselines.stored import stored_reference
from oddframe.config.rules import DEFAULTS
from oddframe.rules.backtest import backtest
from oddframe.store import observations
from oddframe.store.database import Database
from tests.support.agents import produce
from tests.support.kafka import broker, create_topic

FIELDS = ["app.version", "user", "country", "phone", "confidence"]
CLEAN, FAULTY, REPAIRED = 1400, 250, 250
DRAWS, ROLLOUT = 100, 10_000
PHONES = {
    "a": (1, 1, 1),
    "b": (1.03, 1, 0.97),
    "c": (0.97, 1, 1.03),
    "d": (1.06, 1.07, 1.06),
    "e": (0.93, 0.92, 0.93),
}
"""The gains of red, green and blue."""
FAULTS = {
    "BGR": lambda photo: Image.merge("RGB", photo.split()[::-1]),
    "blurred": lambda photo: photo.filter(ImageFilter.GaussianBlur(1.5)),
    "halved": lambda photo: photo.reduce(2),
}
SHARE = 0.2


@click.command(help=__doc__)
@click.argument("photos", type=FOLDER)
def main(photos):
    draw, paths = random.Random(0), sorted(photos.rglob("*.jpg"))
    draw.shuffle(paths)
    plan, onsets = [None] * (LEARNT + CLEAN), {}
    for name in FAULTS:
        onsets[name] = len(plan)
        plan += [name] * FAULTY + [None] * REPAIRED
    with tempfile.TemporaryDirectory(prefix="oddframe-fields-") as folder, broker() as address:
        topic = create_topic(address, partitions=1)
        produce(address, topic, map(partial(_message, draw), paths, plan), key=b"form")
        Path(folder, "settings.toml").write_text(f"envelope.meta = {json.dumps(FIELDS)}")
        given = "--kafka", address, "--topic", topic, "--config", "settings.toml"
        call(folder, "run", *given, "--until-idle", "--workers", "1")
        with Database(f"sqlite:///{folder}/oddframe.db") as db:
            raised, frames = raised_alerts(db, "form"), list(observations.stored(db, "form"))
            reference = stored_reference(db, frames[-1].score.baseline)
    replay = partial(_replay, reference)
    print("Alerts on clean uploads:", [each for each in raised if each[0] < LEARNT + CLEAN] or "none")
    print("A backtest gives the same alerts:", replay(frames) == raised)
    learnt, clean, rows = frames[:LEARNT], frames[LEARNT : LEARNT + CLEAN], []
    for name, onset in onsets.items():
        own = [each for each in raised if onset <= each[0] < onset + FAULTY + REPAIRED]
        faulty = [each for each in frames[onset : onset + FAULTY] if each.meta["app.version"] == "4.2"]
        rows.append(
            first_alert(f"20% {name}, all 4.2", own, onset) | _redrawn(replay, learnt, clean, faulty, draw)
        )
        del rows[-1]["Early alerts"]
    print(markdown(rows), flush=True)
    # Shuffled again and again: drawn with replacement, so many would be copies that `drift` would say so.
    passes = (frame for _ in count() for frame in draw.sample(clean, len(clean)))
    resampled = (_harmless(frame, number, draw) for number, frame in enumerate(islice(passes, RESAMPLED)))
    print(f"Alerts on {RESAMPLED} resampled clean uploads:", replay([*learnt, *resampled]) or "none")


def _fields(draw):
    country = draw.choices(["us", "de", "fr", "jp", "br", "nz"], [16, 8, 4, 2, 1, 0.3])[0]
    return {"user": draw.randrange(20_000), "country": country}


def _message(draw, path, fault):
    version, phone = "4.2" if draw.random() < SHARE else "4.1", draw.choices(list(PHONES), [8, 5, 4, 2, 1])[0]
    pixels = np.array(Image.open(path).convert("RGB")) * np.array(PHONES[phone], np.float32)
    photo, hit = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)), fault and version == "4.2"
    image = base64.b64encode(saved(FAULTS[fault](photo) if hit else photo, quality=90)).decode()
    more = {"app": {"version": version}, "phone": phone, "confidence": draw.betavariate(3 if hit else 9, 2)}
    return json.dumps({"image": image} | more | _fields(draw)).encode()


def _harmless(frame, number, draw):
    """A version is rolled out every so many uploads. The phone stays that of the picture."""
    version = f"5.{number // ROLLOUT + (draw.random() < 2 * (number % ROLLOUT) / ROLLOUT)}"
    return replace(frame, meta=frame.meta | _fields(draw) | {"app.version": version})


def _replay(reference, frames):
    numbered = (replace(each, frame_id=n, event_time=n, arrived_at=n) for n, each in enumerate(frames))
    found = backtest(DEFAULTS, lambda _: reference, "form", numbered)
    return [(each.fired_frame, each.reason, each.evidence) for each in found]


def _redrawn(replay, learnt, clean, faulty, draw):
    """The fault's stored frames in other orders, straight after learning: with their fields, and without."""
    healthy, delays, named, without = [each for each in clean if each.meta["app.version"] != "4.2"], [], 0, 0
    for _ in range(DRAWS):
        odd = iter(draw.sample(faulty, len(faulty)))
        mixed = [next(odd, each) if draw.random() < SHARE else each for each in draw.sample(healthy, 150)]
        raised = replay(learnt + mixed)
        delays += [raised[0][0] - LEARNT + 1] if raised else []
        named += len(raised) == 1 and "app.version = 4.2" in raised[0][2]
        without += bool(replay([replace(each, meta=None) for each in mixed]))
    return {
        f"Of {DRAWS} orders, within 150": len(delays),
        "Median": f"{np.median(delays):.0f}" if delays else "",
        "One alert, naming it": named,
        "Within 150 with no fields": without,
    }


if __name__ == "__main__":
    main()
