"""A pretrained network that turns an image into features. Only semantic baselines import transformers."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddframe.detectors.features.pinned import Backbone
from oddframe.detectors.likelihood.readings import channels_first
from oddframe.errors import BaselineError
from oddframe.imaging.prepared import Prepared

SIDE = 224
FOLDER_VARIABLE = "ODDFRAME_BACKBONE_FOLDER"

# Neither pickles nor code: a baseline from elsewhere may name any repository.
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_CHUNK = {"cpu": 4, "cuda": 64}


def pin(name: str) -> Backbone:
    """A folder as it is now, or the newest commit of a repository on the Hugging Face hub."""
    _transformers()
    if Path(name).is_dir():
        return Backbone(name=str(Path(name).resolve()), revision=None, digest=_digest(Path(name)))
    folder = _snapshot(name, None)
    return Backbone(name=name, revision=folder.name, digest=_digest(folder))


class Embedder:
    def __init__(self, backbone: Backbone, device: torch.device) -> None:
        transformers, folder = _transformers(), _locate(backbone)
        # No public call tells native bf16, which is twice as fast as float32, from emulated.
        narrow = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self._device, self._dtype = device, torch.bfloat16 if narrow else torch.float32
        try:
            network = transformers.AutoModel.from_pretrained(
                folder, dtype=self._dtype, use_safetensors=True, trust_remote_code=False
            )
            self._network = getattr(network, "vision_model", network).to(device).eval()
            settings = folder / "preprocessor_config.json"
            scaling = _IMAGENET | (json.loads(settings.read_bytes()) if settings.exists() else {})
            self._mean, self._spread = (
                255 * torch.tensor(scaling[key], device=device).view(-1, 1, 1) for key in _IMAGENET
            )
            self([np.zeros((SIDE, SIDE, 3), np.uint8)])
        except Exception as error:  # Each architecture fails in a way of its own.
            raise BaselineError(
                f"{backbone.name} does not work as a backbone ({_first_line(error)}); "
                f"choose a transformers vision model with safetensors weights that takes {SIDE}×{SIDE} images"
            ) from error

    @torch.no_grad()
    def __call__(self, views: Sequence[NDArray[np.uint8]]) -> Tensor:
        chunk, features = _CHUNK[self._device.type], []
        for start in range(0, len(views), chunk):
            pixels = channels_first(views[start : start + chunk]).to(self._device)
            scaled = ((pixels - self._mean) / self._spread).to(self._dtype)
            hidden = self._network(pixel_values=scaled).last_hidden_state.float()
            # A convolutional network's map, or a transformer's tokens with the class token first.
            features.append(hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0])
        return torch.cat(features).cpu()


@functools.lru_cache(maxsize=4)
def embedder(backbone: Backbone, device: torch.device) -> Embedder:
    """One for all the baselines that name the same backbone."""
    return Embedder(backbone, device)


def large_views(frames: Sequence[Prepared]) -> list[NDArray[np.uint8]]:
    views = [frame.large for frame in frames if frame.large is not None]
    if len(views) < len(frames):
        raise BaselineError(f"pretrained features need frames prepared by a preprocessing with large={SIDE}")
    return views


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise BaselineError("pretrained features need transformers: install oddframe[semantic]") from error
    # Its bars would cut into ours, and into the agent's log.
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers


def _locate(backbone: Backbone) -> Path:
    if copy := os.environ.get(FOLDER_VARIABLE):
        folder = Path(copy)
    elif backbone.revision is None:
        folder = Path(backbone.name)
    else:
        folder = _snapshot(backbone.name, backbone.revision)
    if _digest(folder) != backbone.digest:
        raise BaselineError(
            f"{folder} does not hold the files of {backbone.name} that the baseline was fitted with; "
            f"set {FOLDER_VARIABLE} to a copy of them, or fit a new baseline"
        )
    return folder


def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # A pinned commit cannot change, so the agent starts without the network once it has the weights.
        cached = try_to_load_from_cache(name, "model.safetensors", revision=revision) if revision else None
        if isinstance(cached, str):
            return Path(cached).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The hub's errors, its HTTP client's and the disk's share no base.
        raise BaselineError(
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
    return str(error).strip().partition("\n")[0] or type(error).__name__
