"""A pretrained network that turns an image into features. Those in timm's layout do not need transformers."""

from __future__ import annotations

import functools
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from oddframe.detectors.base import Training
from oddframe.detectors.features.dinov2 import Dinov2, shrunk
from oddframe.detectors.features.pinned import SIDE, Backbone
from oddframe.detectors.features.resnet import ResNet
from oddframe.detectors.likelihood.readings import channels_first
from oddframe.errors import BackboneError
from oddframe.imaging.prepared import Prepared

FOLDER_VARIABLE = "ODDFRAME_BACKBONE_FOLDER"
FEWEST_IMAGES = 60

Views = Sequence[NDArray[np.uint8]]
Report = Callable[[str, float], None]

# Neither pickles nor code: a baseline from elsewhere may name any repository.
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_ARCHITECTURES = {"resnet18": ResNet, "resnet34": ResNet, "vit_small_patch14_reg4_dinov2": Dinov2}
_CHUNK = {"cpu": 8, "cuda": 64}
_BUDGET_SHARE, _AT_ONCE = 0.6, 20


def pin(name: str, report: Report | None = None) -> Backbone:
    """A folder as it is now, or a repository on the Hugging Face hub, which is downloaded only once."""
    if Path(name).is_dir():
        return Backbone(name=str(Path(name).resolve()), revision=None, digest=_digest(Path(name)))
    folder = _snapshot(name, None, report)
    return Backbone(name=name, revision=folder.name, digest=_digest(folder))


class Embedder:
    def __init__(self, backbone: Backbone, device: torch.device) -> None:
        folder = _locate(backbone)
        # No public call tells native bf16, which is twice as fast as float32, from emulated.
        narrow = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self._device, self._dtype = device, torch.bfloat16 if narrow else torch.float32
        try:
            self._network = self._load(folder)
            settings = folder / "preprocessor_config.json"
            scaling = _IMAGENET | (json.loads(settings.read_bytes()) if settings.exists() else {})
            self._mean, self._spread = (
                255 * torch.tensor(scaling[key], device=device).view(-1, 1, 1) for key in _IMAGENET
            )
            self([np.zeros((SIDE, SIDE, 3), np.uint8)])
        except BackboneError:
            raise
        except Exception as error:  # Each architecture fails in a way of its own.
            raise BackboneError(
                f"{backbone.name} does not work as a backbone ({_first_line(error)}); "
                f"choose a transformers vision model with safetensors weights that takes {SIDE}×{SIDE} images"
            ) from error

    def _load(self, folder: Path) -> Any:
        if own := _ARCHITECTURES.get(json.loads((folder / "config.json").read_bytes()).get("architecture")):
            return own(load_file(folder / "model.safetensors"), self._device, self._dtype)
        network = _transformers().AutoModel.from_pretrained(
            folder, dtype=self._dtype, use_safetensors=True, trust_remote_code=False
        )
        return getattr(network, "vision_model", network).to(self._device).eval()

    @property
    def has_patches(self) -> bool:
        return isinstance(self._network, ResNet)

    @torch.no_grad()
    def __call__(self, views: Views) -> Tensor:
        """(images, features)"""
        return torch.cat([self._whole(pixels) for pixels in self._chunks(views)]).cpu()

    @torch.no_grad()
    def patches(self, views: Views) -> Tensor:
        """(images, places, features) of unit length, from the middle stages: later ones know objects, not flaws."""
        found = []
        for pixels in self._chunks(views):
            maps = zip(islice(self._network.stages(pixels), 1, 3), (2, 1), strict=True)
            pooled = [
                functional.avg_pool2d(m.float(), 3, step, 1, count_include_pad=False) for m, step in maps
            ]
            found.append(functional.normalize(torch.cat(pooled, 1).flatten(2).mT, dim=2))
        return torch.cat(found).cpu()

    def _whole(self, pixels: Tensor) -> Tensor:
        if isinstance(self._network, Dinov2):
            return self._network.class_token(pixels)
        if isinstance(self._network, ResNet):
            means = [each.float().mean((2, 3)) for each in islice(self._network.stages(pixels), 2, None)]
            # The root keeps a few strong activations from outweighing all others.
            return functional.normalize(torch.cat(means, 1).sqrt())
        hidden: Tensor = self._network(pixel_values=pixels.contiguous()).last_hidden_state.float()
        # A convolutional network's map, or a transformer's tokens with the class token first.
        return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0]

    def _chunks(self, views: Views) -> Iterator[Tensor]:
        chunk = _CHUNK[self._device.type]
        for start in range(0, len(views), chunk):
            pixels = channels_first(views[start : start + chunk])
            if isinstance(self._network, Dinov2):
                pixels = shrunk(pixels, self._network.side)
            pixels = pixels.to(self._device)
            yield ((pixels - self._mean) / self._spread).to(self._dtype, memory_format=torch.channels_last)


@functools.lru_cache(maxsize=4)
def embedder(backbone: Backbone, device: torch.device) -> Embedder:
    """One for all the baselines that name the same backbone."""
    return Embedder(backbone, device)


def large_views(frames: Sequence[Prepared]) -> tuple[list[int], list[NDArray[np.uint8]]]:
    """The places of the frames that have one, and their views."""
    views = {place: frame.large for place, frame in enumerate(frames) if frame.large is not None}
    return list(views), list(views.values())


def embed_for_fit(
    embed: Callable[[Views], Tensor], training: Training, wanted: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Tensor]:
    """The first of the wanted frames that have a large view, as many as the budget allows, and their features."""
    places, views = large_views([training.frames[index] for index in wanted])
    budget, parts = training.budget.part(_BUDGET_SHARE), []
    for start in range(0, len(views), _AT_ONCE):
        if start >= FEWEST_IMAGES and not budget.left:
            break
        training.report("pretrained features", start / len(views))
        parts.append(embed(views[start : start + _AT_ONCE]))
    features = torch.cat(parts)
    return wanted[places[: len(features)]], features


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise BackboneError("this backbone needs transformers: install oddframe[semantic]") from error
    # Its bars would cut into ours, and into the agent's log.
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers


def _locate(backbone: Backbone) -> Path:
    copy = os.environ.get(FOLDER_VARIABLE)
    if copy and _digest(Path(copy)) == backbone.digest:
        return Path(copy)
    folder = _snapshot(backbone.name, backbone.revision) if backbone.revision else Path(backbone.name)
    if _digest(folder) != backbone.digest:
        raise BackboneError(
            f"{folder} does not hold the files of {backbone.name} that the baseline was fitted with; "
            f"set {FOLDER_VARIABLE} to a copy of them, or fit a new baseline"
        )
    return folder


def _snapshot(name: str, revision: str | None, report: Report | None = None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        """Draws nothing, and passes the share of bytes on."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: object, **__: object) -> None:
            if report and self.unit == "B" and self.total:
                report(f"downloading {name}", self.n / self.total)

    try:
        weights, config = (
            try_to_load_from_cache(name, file, revision=revision) for file in ("model.safetensors", _FILES[0])
        )
        if isinstance(weights, str) and isinstance(config, str):
            return Path(weights).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, tqdm_class=Bar))
    except Exception as error:  # The hub's errors, its HTTP client's and the disk's share no base.
        raise BackboneError(
            f"the backbone {name} is no folder, and the Hugging Face hub did not give it "
            f"({_first_line(error)}); check the name and the network, or use a local copy"
        ) from error


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
