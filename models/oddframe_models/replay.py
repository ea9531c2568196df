"""Scoring on a GPU: a few captured graphs for each architecture, fed by copies that overlap them."""

import copy
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from oddframe_models import cudnn
from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.errors import ModelError

_SIZES = (2, 8, 32, 128, 512)
_IN_FLIGHT = 3


class Replayer:
    """Scores with one model's weights. Models of one architecture share their graphs and working memory."""

    def __init__(self, model: Density, device: torch.device) -> None:
        self._weights = {name: value.to(device, copy=True) for name, value in model.state_dict().items()}
        precisions = frozenset(value.dtype for value in self._weights.values())
        key = model.family, tuple(model.size.items()), precisions, device
        self._graphs = _shared.get(key) or _shared.setdefault(key, _Graphs(model, device))

    def __call__(self, images: Tensor) -> list[Assessment]:
        return self._graphs.assess(images, self._weights)


class _Graphs:
    def __init__(self, model: Density, device: torch.device) -> None:
        self._model, self._device = copy.deepcopy(model).to(device), device
        self._loaded: Mapping[str, Tensor] | None = None
        self._lock = threading.Lock()
        self._upload, self._compute, self._download = (torch.cuda.Stream(device) for _ in range(3))  # type: ignore[no-untyped-call]
        self._sizes = list(_SIZES)
        self._captured: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Assessment]] = {}

    def assess(self, images: Tensor, weights: Mapping[str, Tensor]) -> list[Assessment]:
        with self._lock, torch.cuda.device(self._device):
            self._compute.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._compute):
                if self._loaded is not weights:
                    self._model.load_state_dict(weights)
                    self._loaded = weights
                while self._sizes:
                    try:
                        return list(self._stream(images))
                    except torch.OutOfMemoryError:
                        self._sizes.pop()
                    self._captured.clear()
                    torch.cuda.empty_cache()
            self._sizes = list(_SIZES)
            raise ModelError(f"{self._device} has too little free memory to score two images; use the CPU")

    def _stream(self, images: Tensor) -> Iterator[Assessment]:
        """While one chunk computes, the next is copied up and the last is copied down."""
        flying: deque[tuple[torch.cuda.Event, list[Tensor]]] = deque()
        while len(images) or flying:
            if len(images) and len(flying) < _IN_FLIGHT:
                size = max((size for size in self._sizes if size <= 2 * len(images)), default=self._sizes[0])
                flying.append(self._launch(images[:size], size))
                images = images[size:]
            else:
                landed, pinned = flying.popleft()
                landed.synchronize()
                yield Assessment(*(torch.empty(column.shape).copy_(column) for column in pinned))

    def _launch(self, chunk: Tensor, size: int) -> tuple[torch.cuda.Event, list[Tensor]]:
        """Rows past the chunk's end keep older images, which is harmless: no score depends on its batch."""
        graph, inputs, outputs = self._captured.get(size) or self._capture(size)
        with torch.cuda.stream(self._upload):
            uploaded = chunk.pin_memory().to(self._device, non_blocking=True)
        self._compute.wait_stream(self._upload)
        uploaded.record_stream(self._compute)
        inputs[: len(chunk)] = uploaded
        graph.replay()
        results = [column[: len(chunk)].clone() for column in outputs]
        self._download.wait_stream(self._compute)
        with torch.cuda.stream(self._download):
            pinned = [column.to("cpu", non_blocking=True) for column in results]
        for column in results:
            column.record_stream(self._download)
        return self._download.record_event(), pinned

    def _capture(self, size: int) -> tuple[torch.cuda.CUDAGraph, Tensor, Assessment]:
        inputs = torch.zeros(size, 3, SIDE, SIDE, dtype=torch.uint8, device=self._device)
        graph = torch.cuda.CUDAGraph()
        pool = next((other.pool() for other, _, _ in self._captured.values()), None)
        # TF32 keeps no more digits than float16, and what is left in float32 is there because it needs them.
        with cudnn.settings(benchmark=False, tf32=False):
            self._model.assess(
                inputs
            )  # The libraries choose their kernels on a first call, outside a capture.
            with torch.cuda.graph(graph, pool, self._compute, capture_error_mode="thread_local"):
                outputs = self._model.assess(inputs)
        self._captured[size] = graph, inputs, outputs
        return self._captured[size]


_shared: weakref.WeakValueDictionary[tuple[object, ...], _Graphs] = weakref.WeakValueDictionary()
