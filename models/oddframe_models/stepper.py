"""One optimiser step, with as little overhead as the device allows."""

from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from oddframe_models import cudnn
from oddframe_models.density import Density
from oddframe_models.schedule import Schedule

_STEPS_BEFORE_CAPTURE = 3


class Stepper:
    """On CUDA the step runs in bf16 mixed precision and is replayed as a graph.

    Glow's step is thousands of small kernels, which Python cannot launch as fast as a GPU runs them.
    """

    def __init__(self, model: Density, schedule: Schedule, device: torch.device) -> None:
        self._model, self._schedule, self._device = model, schedule, device
        self._cuda = device.type == "cuda"
        self._mixed = self._cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        self._parameters = list(model.parameters())
        self._rate = torch.tensor(schedule.rate, device=device)
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._counts = [torch.zeros((), device=device) for _ in self._parameters]
        self._taken = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Tensor, rate: float) -> float:
        """Train on a batch, always of one size, and return its bits per dimension."""
        self._rate.fill_(rate)
        self._taken += 1
        if not self._cuda:
            return float(self._step(batch))
        if self._graph is None:
            self._batch = batch.to(self._device)
            with torch.cuda.device(self._device), cudnn.settings(benchmark=True, tf32=True):
                if self._taken <= _STEPS_BEFORE_CAPTURE:
                    return float(self._step(self._batch))
                self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
                with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                    self._loss = self._step(self._batch)
        self._batch.copy_(batch)
        self._graph.replay()
        return float(self._loss)

    def _step(self, batch: Tensor) -> Tensor:
        for parameter in self._parameters:
            parameter.grad = None
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed, cache_enabled=False):
            loss = self._model.loss(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        if self._schedule.clip is not None:
            torch.nn.utils.clip_grad_norm_(self._parameters, self._schedule.clip, foreach=True)
        # The optimiser class imports torch's compiler, which takes seconds, and adds bookkeeping to each step.
        with torch.no_grad():
            adamw(
                list(self._parameters),
                [cast("Tensor", parameter.grad) for parameter in self._parameters],
                self._means,
                self._squares,
                [],
                self._counts,
                fused=True,
                capturable=self._cuda,
                amsgrad=False,
                beta1=self._schedule.betas[0],
                beta2=self._schedule.betas[1],
                lr=self._rate,
                weight_decay=self._schedule.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        return {str(place): value for place, value in enumerate(self._means + self._squares + self._counts)}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for name, value in self.state().items():
            value.copy_(saved[name])
