"""The cameras of the benchmark: their frames, times and labels."""

import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from PIL import Image

from benchmarks import cameras_footage
from tests.support.data import DATA

DAY = 86_400
HELD_OUT = {"canal", "roanoke", "grow_ellis", "ficus", "vegas_f1", "sunset_0623", "vtest"}
"""These cameras choose no setting."""
GROUPS = ("held-out", "tuning")

# Frames a second, for the clips whose files carry no time.
_RATES = {"pets2001": 10, "icaria": 25, "rc_car1": 20, "highway": 25, "vtest": 10}
_CLEAN_CLIPS = {"pets2001", "rc_car1", "highway", "vtest"}
_CLIP_FRAMES = 3000
_CLIP_START = datetime(2024, 6, 1, 12, tzinfo=UTC).timestamp()
# The hours at which night begins and ends, by the footage's own clock. The others send by day only.
_NIGHTS = {
    "canal": (19.5, 4),
    "grow_dpeter": (17.5, 5.5),
    "grow_ellis": (20, 4.5),
    "grow_hughes": (21, 4),
    "roanoke": (1, 10),
    "vegas_f1": (3.5, 12),
}
# The rows that show what the lens sees, as shares of the height. On the others the camera prints an opaque bar.
_VIEWS = {"canal": (0.055, 1), "ranhados": (0, 0.96), "roanoke": (0.055, 1)}


@dataclass(frozen=True)
class Camera:
    name: str
    frames: list[tuple[float, Path]]
    """Times in seconds since the epoch, in order."""
    clean: list[tuple[float, float]]
    faults: list[tuple[float, float, str]]

    @property
    def group(self):
        return GROUPS[self.name not in HELD_OUT]

    def view(self, height):
        return slice(*(round(share * height) for share in _VIEWS.get(self.name, (0, 1))))

    def is_night(self, time):
        dusk, dawn = _NIGHTS.get(self.name, (0, 0))
        return (time % DAY / 3600 - dusk) % 24 < (dawn - dusk) % 24

    def is_clean(self, time):
        return any(start <= time <= end for start, end in self.clean)

    def first_clean_stretch(self):
        start, end = self.clean[0] if self.clean else (0, 0)
        return [frame for frame in self.frames if start <= frame[0] <= end]


def load(footage: Path, work: Path, names=()):
    """The cameras that have frames in `footage`, and the two clips that are kept elsewhere."""
    tables = tomllib.loads((DATA / "cameras.toml").read_text()) | {"highway": {}, "vtest": {}}
    if unknown := set(names) - tables.keys():
        raise ValueError(f"no camera is called {', '.join(sorted(unknown))}; choose from {', '.join(tables)}")
    cameras = []
    for name in names or tables:
        if paths := sorted(_folder(name, footage, work).glob("*.jpg")):
            cameras.append(_clip(name, paths) if name in _RATES else _dated(name, paths, tables[name]))
        elif names:
            raise ValueError(f"there are no frames of {name} in {footage}")
    return sorted(cameras, key=lambda camera: (camera.group, camera.name))


def _folder(name, footage, work):
    if name == "highway":
        return DATA / "cameras" / "highway"
    if name != "vtest":
        return footage / name
    folder = work / "vtest"
    if not folder.exists() and cameras_footage.OPENCV.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for number, pixels in enumerate(cameras_footage.vtest()):
            Image.fromarray(pixels).save(partial / f"{number:04}.jpg", quality=90)
        partial.rename(folder)
    return folder


def _clip(name, paths):
    frames = [(round(_CLIP_START + n / _RATES[name], 3), path) for n, path in enumerate(paths[:_CLIP_FRAMES])]
    return Camera(name, frames, [(frames[0][0], frames[-1][0])] if name in _CLEAN_CLIPS else [], [])


def _dated(name, paths, table):
    frames = [(_time(path.stem), path) for path in paths]

    def present(start, end):
        return any(start <= time <= end for time, _ in frames)

    clean = [(_time(start), _time(end)) for start, end in table["clean"]]
    faults = [(_time(start), _time(end), what) for start, end, what in table.get("faults", [])]
    return Camera(name, frames, [c for c in clean if present(*c)], [f for f in faults if present(*f[:2])])


def _time(stamp):
    return datetime.strptime(stamp, "%Y%m%dT%H%M%S").replace(tzinfo=UTC).timestamp()
