"""A training run's state in one safetensors file, so that it can go on after an interruption."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from oddframe_models.density import Density
from oddframe_models.errors import ModelError
from oddframe_models.schedule import Course, Schedule

Groups = dict[str, dict[str, Tensor]]


class Checkpoint:
    def __init__(self, path: Path, model: Density, schedule: Schedule, seed: int, *images: Tensor) -> None:
        self._path = path
        pixels = hashlib.sha256()
        for stack in images:
            pixels.update(stack.contiguous().numpy().data)
        self._run = {
            "model": json.dumps([model.family, model.size], sort_keys=True),
            "schedule": json.dumps(dataclasses.asdict(schedule), sort_keys=True),
            "seed": str(seed),
            "images": pixels.hexdigest(),
        }

    def save(self, course: Course, groups: Mapping[str, Mapping[str, Tensor]]) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        partial = self._path.with_name(f"{self._path.name}.partial")
        try:
            save_file(tensors, partial, self._run | {"course": json.dumps(dataclasses.asdict(course))})
            partial.replace(self._path)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"cannot write the checkpoint {self._path}: {error}") from error

    def load(self) -> tuple[Course, Groups] | None:
        if not self._path.exists():
            return None
        groups: Groups = {}
        try:
            with safe_open(self._path, "pt") as file:
                saved = file.metadata() or {}
                course = Course(**json.loads(saved["course"]))
                if differing := [part for part, value in self._run.items() if saved[part] != value]:
                    raise ModelError(
                        f"the checkpoint {self._path} is of another run (different {', '.join(differing)}); "
                        "delete it or give another path"
                    )
                for key in file.keys():  # noqa: SIM118 (the file is not iterable)
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(
                f"{self._path} is not a readable checkpoint ({error}); delete it or give another path"
            ) from error
        return course, groups
