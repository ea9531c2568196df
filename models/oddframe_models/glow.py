"""Glow (Kingma and Dhariwal, 2018): an invertible map f from an image to Gaussian noise.

    log p(y) = log N(f(y)) + log |det df/dy|        y = (pixels + u) / 256 − 1/2,  u in [0, 1)

A pixel value is a bin 1/256 wide, so the discrete image costs 8 bits a dimension more than −log2 p(y). That puts
the result on a compressor's scale. Training draws u afresh. Scoring uses one draw that is kept with the weights:
the bins' centres would make a flat image flatter than any that the model was trained on.

Tensors inside the flow are (N, height, width, channels) and stay in float32 under mixed precision.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.layers import Conv, ConvReLU
from oddframe_models.schedule import PAPER, Preset, Schedule

_SCALE_BIAS = 2.0
_LOG_SPREAD_LIMIT = 7.0
_MOST_BITS = 20.0
_LOG_FLOAT_LIMIT = 89.0

PRESETS = {
    "default": Preset({"blocks": 3, "steps": 4, "width": 48}, Schedule(16, 5e-3, 2500, clip=1.0)),
    "small": Preset({"blocks": 3, "steps": 8, "width": 128}, Schedule(32, 2e-3, 10_000, clip=1.0)),
    "gpu": Preset({"blocks": 3, "steps": 32, "width": 512}, Schedule(64, 8e-4, 30_000, clip=1.0)),
    "paper": Preset({"blocks": 3, "steps": 32, "width": 512}, PAPER),
    "paper-3x16": Preset({"blocks": 3, "steps": 16, "width": 512}, PAPER),
    "paper-2x16": Preset({"blocks": 2, "steps": 16, "width": 512}, PAPER),
}


class Glow(Density):
    family = "glow"
    noise: Tensor

    def __init__(self, *, blocks: int, steps: int, width: int) -> None:
        super().__init__(blocks=blocks, steps=steps, width=width)
        self.blocks = nn.ModuleList(
            _Block(12 * 2**level, steps, width, last=level == blocks - 1) for level in range(blocks)
        )
        self.register_buffer("noise", torch.rand(3, SIDE, SIDE))

    def encode(self, y: Tensor, *, start: bool = False) -> tuple[list[Tensor], list[Tensor]]:
        """Each block's standard normal latents, and its log-determinant at each of its positions."""
        latents, log_dets, rest = [], [], y.permute(0, 2, 3, 1)
        for block in self.blocks:
            rest, latent, log_det = block(rest, start)
            latents.append(latent)
            log_dets.append(log_det)
        return latents, log_dets

    def decode(self, latents: list[Tensor]) -> Tensor:
        rest = latents[-1][..., :0]
        for block, latent in zip(reversed(self.blocks), reversed(latents), strict=True):
            rest = cast("_Block", block).invert(rest, latent)
        return rest.permute(0, 3, 1, 2)

    @torch.no_grad()
    def start_from(self, images: Tensor) -> None:
        self.encode(_dequantise(images, self.noise), start=True)

    def loss(self, images: Tensor) -> Tensor:
        return self._assess(images, torch.rand(images.shape, device=images.device)).nll.mean()

    def assess(self, images: Tensor) -> Assessment:
        """The statistics are each block's log mean squared latent and mean log-determinant.

        Far from its data a flow's cost reaches billions of bits, or overflows. Sharing 2^(−12d) of the probability
        evenly among all images caps it at 20 bits a dimension, as the other families are capped.
        """
        nll, statistics, bits = self._assess(images, self.noise)
        within = nll < _MOST_BITS
        return Assessment(
            nll.where(within, _MOST_BITS),
            statistics.nan_to_num(_LOG_FLOAT_LIMIT, _LOG_FLOAT_LIMIT, -_LOG_FLOAT_LIMIT),
            bits.where(within[:, None, None], _MOST_BITS),
        )

    def _assess(self, images: Tensor, noise: Tensor) -> Assessment:
        bits, statistics = torch.full((len(images), SIDE, SIDE), 8.0, device=images.device), []
        for latent, log_det in zip(*self.encode(_dequantise(images, noise)), strict=True):
            squares = latent.square()
            nats = (squares + math.log(2 * math.pi)).sum(-1) / 2 - log_det
            reach = SIDE // nats.shape[1]
            spread = nats[:, :, None, :, None].expand(-1, -1, reach, -1, reach).reshape(-1, SIDE, SIDE)
            bits = bits + spread / (3 * reach**2 * math.log(2))
            statistics += [squares.mean((1, 2, 3)).log(), log_det.mean((1, 2)) / (3 * reach**2)]
        return Assessment(bits.mean((1, 2)), torch.stack(statistics, 1), bits)

    @torch.no_grad()
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        shapes = [latent.shape[1:] for latent in self.encode(self.noise[None])[0]]
        latents = [
            torch.randn(count, *shape, generator=generator, device=generator.device) for shape in shapes
        ]
        y = self.decode([latent.to(self.noise.device) for latent in latents])
        return ((y.nan_to_num() + 0.5) * 256).clamp(0, 255).to(torch.uint8)


def _dequantise(images: Tensor, noise: Tensor) -> Tensor:
    return (images + noise) / 256 - 0.5


class _Block(nn.Module):
    """Squeeze, then steps of mixing and coupling; then half the channels leave as latents, given the rest."""

    def __init__(self, channels: int, steps: int, width: int, *, last: bool) -> None:
        super().__init__()
        self.mixing = _Mixing(channels, steps)
        self.couplings = nn.ModuleList(_coupling(channels // 2, width) for _ in range(steps))
        self.kept = 0 if last else channels // 2
        self.prior = None if last else _zeroed(Conv(self.kept, channels, 3, padding=1))
        self.moments = nn.Parameter(torch.zeros(2 * (channels - self.kept)))

    def forward(self, x: Tensor, start: bool) -> tuple[Tensor, Tensor, Tensor]:
        x = functional.pixel_unshuffle(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1).contiguous()
        matrices, offsets = self.mixing.maps()
        scales = []
        for step, coupling in enumerate(self.couplings):
            if start:
                self.mixing.normalise(step, x)
                matrices, offsets = self.mixing.maps()
            with torch.autocast(x.device.type, enabled=False):
                fixed, moved = functional.linear(x, matrices[step], offsets[step]).chunk(2, -1)
            shift, scale = _shift_and_scale(coupling, fixed)
            x = torch.cat([fixed, (moved + shift) * scale], -1)
            scales.append(scale)
        rest, leaving = x[..., : self.kept], x[..., self.kept :]
        mean, log_spread = self._prior(rest)
        log_det = self.mixing.log_det() + torch.cat(scales, -1).log().sum(-1) - log_spread.sum(-1)
        return rest, (leaving - mean) / log_spread.exp(), log_det

    def invert(self, rest: Tensor, latent: Tensor) -> Tensor:
        mean, log_spread = self._prior(rest)
        x = torch.cat([rest, latent * log_spread.exp() + mean], -1)
        for matrix, offset, coupling in reversed(list(zip(*self.mixing.maps(), self.couplings, strict=True))):
            fixed, moved = x.chunk(2, -1)
            shift, scale = _shift_and_scale(coupling, fixed)
            x = functional.linear(torch.cat([fixed, moved / scale - shift], -1) - offset, matrix.inverse())
        return functional.pixel_shuffle(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)

    def _prior(self, rest: Tensor) -> tuple[Tensor, Tensor]:
        moments = self.moments if self.prior is None else self.moments + _apply(self.prior, rest)
        mean, raw = moments.chunk(2, -1)
        return mean, _LOG_SPREAD_LIMIT * torch.tanh(raw / _LOG_SPREAD_LIMIT)


class _Mixing(nn.Module):
    """ActNorm and the invertible 1×1 convolution W = P·L·U of every step of a block.

    The two are one affine map a step. Holding the steps in one stack builds all the maps in a few kernels.
    """

    permutation: Tensor

    def __init__(self, channels: int, steps: int) -> None:
        super().__init__()
        rotations = torch.linalg.qr(torch.randn(steps, channels, channels)).Q
        permutation, lower, upper = torch.linalg.lu(rotations)
        diagonal = upper.diagonal(dim1=1, dim2=2)
        # The diagonal's signs move into L and P, so that U's can be an exponential.
        signs = diagonal.sign()
        self.register_buffer("permutation", (permutation * signs[:, None]).contiguous())
        triangles = signs[..., None] * (lower.tril(-1) * signs[:, None] + upper.triu(1))
        self.triangles = nn.Parameter(triangles.contiguous())
        self.log_diagonal = nn.Parameter(diagonal.abs().log().contiguous())
        self.bias = nn.Parameter(torch.zeros(steps, channels))
        self.log_gain = nn.Parameter(torch.zeros(steps, channels))

    def maps(self) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        with torch.autocast(self.bias.device.type, enabled=False):
            lower = self.triangles.tril(-1) + torch.ones_like(self.bias).diag_embed()
            upper = self.triangles.triu(1) + self.log_diagonal.exp().diag_embed()
            rotations = self.permutation @ lower @ upper
            offsets = (rotations * self.bias[:, None]).sum(-1)
            return (rotations * self.log_gain.exp()[:, None]).unbind(), offsets.unbind()

    def log_det(self) -> Tensor:
        return self.log_diagonal.sum() + self.log_gain.sum()

    def normalise(self, step: int, x: Tensor) -> None:
        spread, mean = torch.std_mean(x, (0, 1, 2))
        self.log_gain[step], self.bias[step] = -(spread + 1e-6).log(), -mean / (spread + 1e-6)


def _coupling(channels: int, width: int) -> nn.Module:
    last = _zeroed(Conv(width, 2 * channels, 3, padding=1))
    return nn.Sequential(ConvReLU(channels, width, 3, padding=1), ConvReLU(width, width, 1), last)


def _zeroed(conv: Conv) -> Conv:
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def _apply(network: nn.Module, x: Tensor) -> Tensor:
    output: Tensor = network(x.permute(0, 3, 1, 2))
    return output.permute(0, 2, 3, 1).float()


def _shift_and_scale(coupling: nn.Module, fixed: Tensor) -> tuple[Tensor, Tensor]:
    shift, raw = _apply(coupling, fixed).chunk(2, -1)
    # The floor keeps the logarithm finite on images far from any that were trained on.
    return shift, torch.sigmoid(raw + _SCALE_BIAS).clamp(min=1e-6)
