"""One optimiser step, with as little overhead as the device allows."""

from collections.abc import Mapping

import torch
from torch import Tensor

from oddframe_models.density import Density
from oddframe_models.schedule import Schedule

_STEPS_BEFORE_CAPTURE = 3


class Stepper:
    """On CUDA the step runs in bf16 mixed precision and is replayed as a graph.

    Glow's step is thousands of small kernels, which Python cannot launch as fast as a GPU runs them.
    """

    def __init__(self, model: Density, schedule: Schedule, device: torch.device) -> None:
        self._model, self._clip, self._device = model, schedule.clip, device
        self._cuda = device.type == "cuda"
        self._mixed = self._cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        self._parameters = list(model.parameters())
        self._rate = torch.tensor(schedule.rate, device=device)
        self._optimiser = torch.optim.AdamW(
            self._parameters,
            lr=self._rate,
            betas=schedule.betas,
            weight_decay=schedule.weight_decay,
            fused=True,
            capturable=self._cuda,
        )
        self._taken = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Tensor, rate: float) -> float:
        """Train on a batch, always of one size, and return its bits per dimension."""
        self._rate.fill_(rate)
        self._taken += 1
        if not self._cuda or self._taken <= _STEPS_BEFORE_CAPTURE:
            return float(self._step(batch.to(self._device)))
        if self._graph is None:
            self._batch, self._graph = batch.to(self._device), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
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
        if self._clip is not None:
            torch.nn.utils.clip_grad_norm_(self._parameters, self._clip, foreach=True)
        self._optimiser.step()
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        return {f"{index}.{name}": value for index, each in moments.items() for name, value in each.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in state.items():
            index, name = key.split(".")
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            like = self._parameters[int(index)]
            laid_out = value if name == "step" else torch.empty_like(like).copy_(value)
            moments.setdefault(int(index), {})[name] = laid_out
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._optimiser.param_groups[0]["lr"] = self._rate
