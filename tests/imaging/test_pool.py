import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError

import psutil
import pytest

from oddframe.config.images import ImageSettings
from oddframe.imaging.pool import Pool
from oddframe.imaging.prepare import prepare
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.pictures import picture, saved
from tests.support.processes import wait_until

RECIPE = Preprocessing()
IMAGES = [saved(picture(32, 32, seed)) for seed in range(70)]
DIGESTS = [prepare(image, RECIPE, ImageSettings()).digest for image in IMAGES]

SCRIPT = """
import sys
import numpy as np
from oddframe.config.images import ImageSettings
from oddframe.imaging.pool import Pool
from oddframe.imaging.preprocessing import Preprocessing
import signal, time

class Endless(bytes):
    def __reduce__(self):
        return time.sleep, (600,)

for stop in (signal.SIGINT, signal.SIGTERM):
    signal.signal(stop, lambda *_: None)
pool = Pool(ImageSettings(), 1)
for line in sys.stdin:
    future = pool.submit([(Endless() if line == "hang\\n" else np.zeros((5, 7), np.uint8), Preprocessing())])
    print("hanging" if line == "hang\\n" else future.result()[0].width, flush=True)
"""


class Fatal(bytes):
    """Stands for a file that crashes a codec: it ends the worker that receives it."""

    def __reduce__(self):
        return os._exit, (1,)


class Endless(bytes):
    def __reduce__(self):
        return time.sleep, (600,)


def jobs(*images):
    return [(image, RECIPE) for image in images]


def workers_of(pid):
    children = psutil.Process(pid).children()
    return [
        child for child in children if child.status() != "zombie" and "LokyProcess" in str(child.cmdline())
    ]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def pool():
    with Pool(ImageSettings(), 2) as pool:
        pool.start()
        yield pool


@pytest.fixture
def script(tmp_path):
    """A user's script, which has no `__main__` guard and never closes its pool."""
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], start_new_session=True, **pipes
    ) as process:
        process.ask = lambda line: (process.stdin.write(f"{line}\n"), process.stdout.readline().strip())[1]
        assert process.ask("go") == "7"
        yield process
        process.kill()


def test_results_keep_their_order_around_bad_images(pool, tmp_path):
    results = pool.submit(jobs(b"text", *IMAGES, tmp_path / "missing.png")).result()
    assert [result.digest for result in results[1:-1]] == DIGESTS
    assert "not an image" in str(results[0])
    assert "missing.png" in str(results[-1])
    assert pool.submit([]).result() == []


def test_map_reads_only_a_little_ahead(pool):
    taken = itertools.count()
    endless = (image for image, _ in zip(itertools.cycle(IMAGES), taken))
    assert [result.digest for result in itertools.islice(pool.map(endless, RECIPE), 70)] == DIGESTS
    assert next(taken) < 500


def test_an_image_that_kills_its_worker_is_the_only_reject(pool):
    batch, neighbour = pool.submit(jobs(*IMAGES[:5], Fatal(), *IMAGES[5:])), pool.submit(jobs(*IMAGES))
    results = batch.result()
    assert "crashed the decoder" in str(results.pop(5))
    assert [result.digest for result in results] == DIGESTS == [each.digest for each in neighbour.result()]


def test_an_image_that_hangs_its_worker_is_the_only_reject():
    with Pool(ImageSettings(timeout=1), 1) as pool:
        first, hung, last = pool.submit(jobs(IMAGES[0], Endless(), IMAGES[1])).result()
    assert "took more than 1 s" in str(hung)
    assert [first.digest, last.digest] == DIGESTS[:2]


def test_closing_ends_a_hung_worker_and_fails_its_batch():
    before = set(workers_of(os.getpid()))
    with Pool(ImageSettings(), 1) as pool:
        pool.submit(jobs(IMAGES[0])).result()
        (worker,) = set(workers_of(os.getpid())) - before
        hung = pool.submit(jobs(Endless()))
    assert gone(worker)
    with pytest.raises(CancelledError):
        hung.result()


def test_a_worker_gives_way_to_its_parent(script):
    (worker,) = workers_of(script.pid)
    assert worker.nice() == min(psutil.Process(script.pid).nice() + 5, 19)


def test_a_worker_killed_from_outside_costs_no_image(script):
    (worker,) = workers_of(script.pid)
    worker.kill()
    assert script.ask("go") == "7"
    script.stdin.close()
    assert script.wait(60) == 0


def test_a_worker_outlives_signals_to_the_group_but_not_its_parent(script):
    (worker,) = workers_of(script.pid)
    os.killpg(script.pid, signal.SIGTERM)
    os.killpg(script.pid, signal.SIGINT)
    assert script.ask("go") == "7"
    assert workers_of(script.pid) == [worker]
    if sys.platform == "linux":
        assert not any("libtorch" in region.path for region in worker.memory_maps())
    assert script.ask("hang") == "hanging"
    script.kill()
    wait_until(lambda: gone(worker))
