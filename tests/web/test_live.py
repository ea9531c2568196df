"""The oddest frames, asked of an agent while it runs."""

import itertools
import time

import numpy as np
import pytest

from oddframe.baselines.fitting.frames import fit
from oddframe.imaging.preprocessing import Preprocessing
from tests.support.agents import live, pngs, write_files
from tests.support.baselines import camera_frames, prepared
from tests.support.processes import wait_until

FRAMES = camera_frames(700)


@pytest.fixture(scope="module")
def baseline():
    return fit(prepared(FRAMES[:300]), Preprocessing(), device="cpu", time_budget=2)


def test_a_fault_that_is_going_on_is_one_row_of_top_with_a_picture(db, tmp_path, serve, baseline):
    client, folder = serve(db), tmp_path / "in"
    noise = np.random.default_rng(0).normal(0, 25, FRAMES.shape)
    noisy = pngs((FRAMES + noise).clip(0, 255).astype(np.uint8)[400:])
    write_files(folder / "cam", pngs(FRAMES[300:400]))

    def copies(first):
        return [row for row in client.get("/api/top?k=20").json()["items"] if row["frame"] >= first]

    with live(db, folder, baseline):
        wait_until(lambda: client.get("/api/top").json()["items"])
        sizes = set()
        for index in itertools.count(100):
            write_files(folder / "cam", [noisy[index % len(noisy)]], index)
            time.sleep(0.05)
            rows = copies(first=101)
            assert len(rows) <= 1
            sizes |= {row["episode_frames"] for row in rows if row["picture"]}
            if len(sizes) == 3:
                break
        assert rows[0]["odd"] and client.get(f"/api/frames/{rows[0]['picture']}/picture").is_success
