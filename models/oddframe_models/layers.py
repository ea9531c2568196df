"""The layers that hold nearly all of the large models' arithmetic, and may do it in 16 bits."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import Density


class Conv(nn.Conv2d):
    """A convolution that takes its input in whatever precision its weights have."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.to(self.weight.dtype))


class ConvReLU(Conv):
    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda and self.weight.dtype == torch.float16:
            # Apart, the bias and the ReLU each read and write the hidden layer again, which is most of the time.
            return torch.cudnn_convolution_relu(
                input.half(), self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
            )
        return super().forward(input).relu_()


def elu(x: Tensor) -> Tensor:
    if x.is_cuda:
        return functional.elu(x)
    # On a CPU torch's own spends longer in expm1 than the convolutions beside it take.
    return x.relu() + (x.clamp(max=0).exp_() - 1)


def narrowed(model: Density, device: torch.device) -> Density | None:
    """A copy of `model` with 16-bit convolutions, if it has any and `device` is faster at those."""
    if device.type == "cuda":
        dtype = torch.float16
    elif torch.cpu._is_avx512_bf16_supported():  # No public call tells native bf16 from emulated.
        dtype = torch.bfloat16
    else:
        return None
    if not any(isinstance(module, Conv) for module in model.modules()):
        return None
    narrow = copy.deepcopy(model)
    for module in narrow.modules():
        if isinstance(module, Conv):
            module.weight.data = module.weight.data.to(dtype, memory_format=torch.channels_last)
            module.to(dtype)
    return narrow
