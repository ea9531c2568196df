"""Two replicas and their users act in a random order on one database. Only the model and the clock are made up."""

import itertools
import random
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from oddframe.baselines import lifecycle
from oddframe.baselines.stored import change, retire
from oddframe.config.settings import Settings
from oddframe.errors import BaselineError, FitError
from oddframe.imaging.preprocessing import Preprocessing
from oddframe.records import Frame, Position
from oddframe.service import learner, live_sources
from oddframe.service.pipeline import Task
from oddframe.store import baselines, frames, metadata, samples, sources
from tests.support.agents import count, query
from tests.support.baselines import normal_images, prepared
from tests.support.rows import scored, source_ids

SETTINGS = Settings(learn={"frames": 100})
(VIEWS,) = prepared(normal_images(1))
SCORE = scored(0, 0, 1.0).score


class Killed(BaseException):
    pass


class Model:
    """Stands in for a baseline, its scorer, and the cache of scorers."""

    lock, device, preprocessing = threading.RLock(), "cpu", Preprocessing()
    reference, limits = SimpleNamespace(independent=True), None
    summary, needs_large = SimpleNamespace(kind="uploads", detail=None), False

    def __init__(self, digest=""):
        self.hash, self.baseline = digest, self

    @classmethod
    def get(cls, digest):
        return cls(digest)

    from_bytes = get

    def latest(self, source):
        return None

    def is_self_learnt(self, source):
        return False

    def without_features(self, retry):
        return {}

    def score(self, views):
        return [SCORE] * len(views)


class Replica:
    def __init__(self, world):
        kept, pictures = (
            samples.Samples(in_memory=world.in_memory),
            SimpleNamespace(consider=list, wait_for_digests=list),
        )
        running = SimpleNamespace(is_set=lambda: False, wait=lambda seconds: False)
        self.sources = live_sources.LiveSources(world.db, kept, Model(), SETTINGS, None)
        self.learner = learner.Learner(world.db, kept, Model(), pictures, SETTINGS.learn, running)
        self.learner.sweep()
        self.holder, self.in_flight, self.busy = kept.holder, [], False


class World:
    def __init__(self, db, seed, in_memory, monkeypatch):
        self.db, self.random, self.in_memory = db, random.Random(seed), in_memory
        self.now, self.numbers, self.seen = 1e9, itertools.count(), Counter()
        self.commands = 0
        """How many have been carried out. Each calls off the frames that were read before it."""
        self.read_after, self.learnt_from, self.answered, self.calm = {}, {}, set(), False
        monkeypatch.setattr(learner, "verdict", lambda *_: SimpleNamespace(reason="looks normal"))
        monkeypatch.setattr(
            learner, "time", SimpleNamespace(time=lambda: self.now, monotonic=lambda: self.now)
        )
        monkeypatch.setattr(learner, "side_process", lambda: self)
        monkeypatch.setattr(learner, "Baseline", Model)
        monkeypatch.setattr(learner, "store_baseline", self.goes_live)
        monkeypatch.setattr(live_sources, "_REFRESH_SECONDS", 0)
        (self.id,) = source_ids(db, "cam")
        self.replicas = [Replica(self), Replica(self)]
        self.pages = [self.state()[0]]

    def state(self):
        with self.db.read() as connection:
            return sources.named(connection, "cam"), baselines.history(connection, self.id)

    def act(self):
        actions = {
            self.read: 6,
            self.store: 7,
            self.learn: 6,
            self.command: 2,
            self.kill: 0.3,
            self.wait: 1.5,
        }
        self.random.choices(list(actions), list(actions.values()))[0](self.random.choice(self.replicas))

    def read(self, replica):
        batch = [
            Frame(Position("kafka", "topic", 0, n, 0), 0, "cam", 1.0 + n, 1.0 + n, b"image")
            for n in itertools.islice(self.numbers, 100)
        ]
        source = replica.sources.of(batch)["cam"]
        tasks = [Task.of(frame, source, b"cam") for frame in batch]
        for task in tasks:
            task.take_views(itertools.repeat(VIEWS))
            for scorer in task.scorers:
                task.take_score(scorer, SCORE)
        replica.in_flight.append((tasks, self.commands))

    def store(self, replica):
        if replica.in_flight:
            tasks, commands = replica.in_flight.pop(0)
            with self.db.write() as connection:
                added = frames.add(connection, tasks, self.now)
                replica.sources.keep(connection, [t.sample(n) for n, t in added.items() if t.sampled])
            self.read_after |= dict.fromkeys(added, commands)

    def learn(self, replica):
        if not replica.busy:
            replica.busy = True
            try:
                replica.learner.step()
                replica.busy = False
            except Killed:
                replica.busy = False
                self.kill(replica)

    def kill(self, replica):
        """One that is fitting dies only by `Killed`, which unwinds its fit."""
        if not replica.busy:
            self.replicas[self.replicas.index(replica)] = Replica(self)
            self.seen["kill"] += 1

    def wait(self, _, seconds=None):
        self.now += seconds or self.random.choice([5, 20, 20, 700])
        # Their heartbeats would have gone on meanwhile.
        alive = {each.holder: self.now for each in self.replicas if self.in_memory}
        with self.db.write() as connection:
            metadata.put(connection, "holders", alive)
        for replica in self.replicas:
            replica.learner.sweep()

    def command(self, _):
        """From a page that may have been loaded some time ago."""
        before, history = self.state()
        self.pages.append(before)
        page = self.random.choice(self.pages[-3:])
        step, named = self.random.choice(
            [
                *[(lifecycle.accept, {"besides": self.random.random() < 0.5, "version": page.version})] * 3,
                (lifecycle.accept, {"besides": False}),
                (lifecycle.reset, {"version": page.version}),
                *[(lifecycle.call_off, {"attempt": page.attempt})] * 2,
                *[(lifecycle.roll_back, {"version": page.version})] * 2,
                (lifecycle.adopt, {"digest": f"{next(self.numbers)}", "origin": "", "version": page.version}),
                (None, {}),
            ]
        )
        try:
            with self.db.write() as connection:
                change(connection, self.id, step, **named) if step else retire(connection, self.id)
        except BaselineError:
            assert self.state() == (before, history)
            self.seen["refused"] += 1
            return
        self.commands += 1
        standing = [n for n, row in enumerate(history, 1) if not row.withdrawn_at]
        assert named.get("version") in (None, max(standing, default=0))
        assert named.get("attempt") in (None, before.attempt)
        withdrawn = [n for n in standing if self.state()[1][n - 1].withdrawn_at]
        assert withdrawn == ([page.version] if step is lifecycle.roll_back else [])

    def submit(self, _, rows, options):
        """The fit, during which everything else goes on."""
        self.learnt_from[digest := f"fit {next(self.numbers)}"] = [row.frame_id for row in rows]

        def result(timeout):
            if self.calm:
                return digest
            for _ in range(self.random.randrange(8)):
                self.act()
            if self.random.random() < 0.3:
                self.command(None)
            if ending := self.random.choice(
                [None] * 5 + [TimeoutError, TimeoutError, FitError("no"), Killed]
            ):
                raise ending
            return digest

        self.seen["fit"] += 1
        return SimpleNamespace(result=result, done=lambda: True)

    def shutdown(self, kill_workers):
        pass

    def goes_live(self, connection, baseline):
        assert {self.read_after[frame] for frame in self.learnt_from[baseline.hash]} == {self.commands}
        assert self.commands not in self.answered, "one attempt made two versions"
        self.answered.add(self.commands)
        self.seen["live"] += 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("in_memory", [False, True], ids=["stored", "in memory"])
def test_nothing_called_off_goes_live_and_no_command_hits_another_version(db, monkeypatch, seed, in_memory):
    world = World(db, seed, in_memory, monkeypatch)
    for _ in range(400):
        world.act()
        source, history = world.state()
        assert source.baselines in ([], history[source.version - 1].baselines if history else [])
        assert (source.learning is None) == (source.phase in ("active", "withdrawn"))
    assert (
        all(world.seen[event] for event in ("kill", "refused")) and world.seen["fit"] > world.seen["live"] > 0
    )

    # Left in peace, it comes to rest with a baseline and with no pixel left.
    world.calm = True
    for _, replica in itertools.product(range(8), world.replicas):
        world.wait(replica, 700)
        for action in (world.read, *[world.store] * (1 + len(replica.in_flight)), *[world.learn] * 3):
            action(replica)
    assert query(db, "SELECT learning FROM sources") == [(None,)]
    assert count(db, "samples") == 0
