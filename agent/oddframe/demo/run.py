"""The demo: simulated cameras and a shop's customers write into a folder, and the real agent watches it."""

import itertools
import os
import threading
import time
from collections import deque
from pathlib import Path

from oddframe.config.service import LearnSettings, SourceLearning
from oddframe.config.settings import Settings
from oddframe.demo.cameras import Camera
from oddframe.demo.uploads import SIDEWAYS, upload
from oddframe.inputs.folder import FolderStream
from oddframe.service.agent import Agent
from oddframe.service.metrics import Metrics
from oddframe.store.database import Database

_FPS = 5
_WARM_UP = 300
_RECORDED = 600
_FAULT_OF = {"conveyor": ("covered", 1, range(380, 450)), "dock": ("blur", 2, range(500, 10**9))}
_SHOP, _FRAMES_AN_UPLOAD = "shop", 2
_APP_UPDATED_AT = 380
"""From this frame on, three uploads in four lie on their side."""
_KEPT_FILES = 4 * 120 * _FPS


class Demo:
    def __init__(self, db: Database, folder: Path, device: str) -> None:
        self._db, self._folder, self._device = db, folder, device
        self._cameras = [Camera(name) for name in ("road", "conveyor", "dock")]
        # Without pretrained features, the demo downloads nothing and is the same offline.
        shop = SourceLearning(frames=_WARM_UP // _FRAMES_AN_UPLOAD, time_budget=6, features=False)
        # Not from the environment, whose receivers may page someone.
        self._settings = Settings(learn=LearnSettings(frames=_WARM_UP, time_budget=12, sources={_SHOP: shop}))
        self._files: deque[Path] = deque()
        self._began_at = time.time() - _RECORDED / _FPS

    def replay(self) -> None:
        """Record the last two minutes, and let the agent learn each source and catch up."""
        for index in range(_RECORDED):
            self._shoot(index)
        self._watch(Metrics(), until_idle=True)

    def go_live(self, metrics: Metrics) -> None:
        """Keep the sources and the agent running until interrupted."""
        stop = threading.Event()
        now = int((time.time() - self._began_at) * _FPS)
        for index in range(_RECORDED, now):
            self._shoot(index)

        def film() -> None:
            for index in itertools.count(max(now, _RECORDED)):
                if stop.wait(self._began_at + index / _FPS - time.time()):
                    return
                self._shoot(index)
                while len(self._files) > _KEPT_FILES:
                    self._files.popleft().unlink()

        filming = threading.Thread(target=film)
        filming.start()
        try:
            self._watch(metrics, until_idle=False)
        finally:
            stop.set()
            filming.join()

    def _shoot(self, index: int) -> None:
        for camera in self._cameras:
            fault, strength, span = _FAULT_OF.get(camera.name, (None, 0, range(0)))
            self._write(camera.name, index, camera.frame(index, fault if index in span else None, strength))
        number, between = divmod(index, _FRAMES_AN_UPLOAD)
        if not between:
            turned = index >= _APP_UPDATED_AT and number % 4
            self._write(_SHOP, index, upload(number, SIDEWAYS if turned else None))

    def _write(self, source: str, index: int, image: bytes) -> None:
        path = self._folder / source / f"{index:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
        os.utime(path, (self._began_at + index / _FPS,) * 2)
        self._files.append(path)

    def _watch(self, metrics: Metrics, *, until_idle: bool) -> None:
        agent = Agent(self._db, self._settings, device=self._device, metrics=metrics)
        with FolderStream(self._db, self._settings, self._folder) as stream:
            agent.run(stream, until_idle=until_idle)
