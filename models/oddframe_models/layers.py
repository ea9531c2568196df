"""The layers that hold nearly all of the large models' arithmetic, and may do it in 16 bits."""

import copy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import Density

_LANES = 8
"""Tensor cores take channels in eights. For other counts cuDNN falls back on far slower kernels."""
_FEWEST_WEIGHTS_FOR_BF16 = 5_000_000
"""A smaller network has too few channels for bf16's coarse rounding to cancel."""


class Conv(nn.Conv2d):
    """A convolution that takes its input in whatever precision its weights have."""

    def forward(self, input: Tensor) -> Tensor:
        return self._trimmed(super().forward(self._fitted(input)))

    def narrow(self, dtype: torch.dtype) -> None:
        spare_in, spare_out = -self.in_channels % _LANES, -self.out_channels % _LANES
        weight = functional.pad(self.weight.to(dtype), (0, 0, 0, 0, 0, spare_in, 0, spare_out))
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last), requires_grad=False)
        if self.bias is not None:
            self.bias = nn.Parameter(functional.pad(self.bias.to(dtype), (0, spare_out)), requires_grad=False)

    def _fitted(self, input: Tensor) -> Tensor:
        input = input.to(self.weight.dtype)
        if spare := self.weight.shape[1] - self.in_channels:
            return functional.pad(input.permute(0, 2, 3, 1), (0, spare)).permute(0, 3, 1, 2)
        return input

    def _trimmed(self, output: Tensor) -> Tensor:
        return output if len(self.weight) == self.out_channels else output[:, : self.out_channels]


class ConvReLU(Conv):
    """Narrowed, it is one kernel. Apart, the ReLU reads and writes the whole hidden layer again."""

    def forward(self, input: Tensor) -> Tensor:
        if self.weight.dtype == torch.float32:
            return super().forward(input).relu_()
        operands = self._fitted(input).contiguous(memory_format=torch.channels_last), self.weight, self.bias
        padding = cast("tuple[int, ...]", self.padding)
        if input.is_cuda:
            return self._trimmed(
                torch.cudnn_convolution_relu(*operands, self.stride, padding, self.dilation, 1)
            )
        fused = torch.ops.mkldnn._convolution_pointwise
        return self._trimmed(fused(*operands, padding, self.stride, self.dilation, 1, "relu", [], None))


def elu(x: Tensor) -> Tensor:
    if x.is_cuda:
        return functional.elu(x)
    # On a CPU torch's own spends longer in expm1 than the convolutions beside it take.
    curve = x.clamp(max=0).exp_()
    return x.relu() + (curve - 1) if x.requires_grad else curve.sub_(1).clamp_(min=x)


def narrowed(model: Density, device: torch.device) -> Density | None:
    """A copy of `model` with 16-bit convolutions, if it has any and `device` is faster at those."""
    weights = sum(module.weight.numel() for module in model.modules() if isinstance(module, Conv))
    if device.type == "cuda" and weights:
        dtype = torch.float16
    elif weights >= _FEWEST_WEIGHTS_FOR_BF16 and _cpu_has_bf16():
        dtype = torch.bfloat16
    else:
        return None
    narrow = copy.deepcopy(model)
    for module in narrow.modules():
        if isinstance(module, Conv):
            module.narrow(dtype)
    return narrow


def _cpu_has_bf16() -> bool:
    """No public call tells native bf16 from the emulated kind, which is slower than float32."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())  # type: ignore[no-untyped-call]
