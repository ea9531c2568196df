"""PixelCNN++ (Salimans et al., 2017): each pixel given every pixel above it and to its left.

    p(x) = ∏ᵢ Mixture(xᵢ | U-Net(x₁ … xᵢ₋₁))

Two streams of gated residual blocks go down through 32, 16 and 8 pixels and up again. `above` has seen the rows
above a pixel. `before` has seen those, and the pixels to its left.

The network predicts a pixel's difference from the mean of its left and top neighbours, and is shown the earlier
differences. It need not learn to copy a level to one part in 256, which takes long and which 16 bits cannot do.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.layers import Conv, elu
from oddframe_models.mixture import OUTPUTS, Mixture, decorrelate
from oddframe_models.schedule import PAPER, Preset, Schedule

_STAGES = 3
_UNIT = 8.0

PRESETS = {
    "default": Preset(
        {"blocks": 1, "filters": 16, "components": 3, "dropout_percent": 0}, Schedule(4, 6e-3, 3000, clip=1.0)
    ),
    "small": Preset(
        {"blocks": 2, "filters": 48, "components": 5, "dropout_percent": 0},
        Schedule(16, 2e-3, 10_000, clip=1.0),
    ),
    "gpu": Preset(
        {"blocks": 5, "filters": 80, "components": 10, "dropout_percent": 10},
        Schedule(64, 1e-3, 30_000, clip=1.0),
    ),
    "paper": Preset({"blocks": 5, "filters": 80, "components": 10, "dropout_percent": 50}, PAPER),
}


class PixelCNN(Density):
    family = "pixelcnn"

    def __init__(self, *, blocks: int, filters: int, components: int, dropout_percent: int) -> None:
        super().__init__(
            blocks=blocks, filters=filters, components=components, dropout_percent=dropout_percent
        )

        def stage(length: int, *, skips: bool) -> nn.ModuleList:
            return nn.ModuleList(_Block(filters, dropout_percent / 100, skips=skips) for _ in range(length))

        self.first = _First(7, filters)
        self.down = nn.ModuleList(stage(blocks, skips=False) for _ in range(_STAGES))
        self.up = nn.ModuleList(stage(blocks + (level > 0), skips=True) for level in range(_STAGES))
        self.shrink = nn.ModuleList(_Resize(filters, stride=2) for _ in range(_STAGES - 1))
        self.enlarge = nn.ModuleList(_Resize(filters, stride=1) for _ in range(_STAGES - 1))
        self.last = nn.Conv2d(filters, OUTPUTS * components, 1)
        with torch.no_grad():
            self.last.weight.mul_(0.1)

    def _predict(self, pixels: Tensor) -> Mixture:
        anchor = _anchor(pixels)
        # The plane of ones tells the image from the padding.
        planes = [
            pixels / 128 - 1,
            decorrelate(pixels - anchor) / (2 * _UNIT),
            torch.ones_like(pixels[:, :1]),
        ]
        skips = [self.first(torch.cat(planes, 1).contiguous(memory_format=torch.channels_last))]
        for stage, shrink in itertools.zip_longest(self.down, self.shrink):
            for block in stage.children():
                skips.append(block(skips[-1]))
            if shrink:
                skips.append(shrink(skips[-1]))
        streams = skips.pop()
        for stage, enlarge in itertools.zip_longest(self.up, self.enlarge):
            for block in stage.children():
                streams = block(streams, skips.pop())
            if enlarge:
                streams = enlarge(streams)
        outputs = self.last(elu(streams[1].float())).contiguous()
        return Mixture(outputs, anchor, torch.full_like(anchor, _UNIT))

    def loss(self, images: Tensor) -> Tensor:
        pixels = images.contiguous().float()
        return self._predict(pixels).bits(pixels).mean() / 3

    def assess(self, images: Tensor) -> Assessment:
        """The statistics are each channel's mean predicted log sharpness and mean log standardised residual."""
        pixels = images.contiguous().float()
        mixture = self._predict(pixels)
        bits = mixture.bits(pixels) / 3
        misses = (mixture.residuals(pixels) * mixture.sharpness).abs().add(1).log()
        statistics = (torch.cat([mixture.sharpness.log(), misses], 1) * mixture.weights).sum(2).mean((2, 3))
        return Assessment(bits.mean((1, 2)), statistics, bits)

    @torch.no_grad()
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        pixels = self.last.weight.new_zeros(count, 3, SIDE, SIDE)
        multiple = 2 ** (_STAGES - 1)
        for row, column in itertools.product(range(SIDE), repeat=2):
            mixture = self._predict(pixels[:, :, : (row // multiple + 1) * multiple])
            pixels[..., row, column] = mixture.sample(generator)[..., row, column]
        return pixels.to(torch.uint8)


def _anchor(pixels: Tensor) -> Tensor:
    top, left = _down(pixels - 128), _right(pixels - 128)
    top[..., 0, :], left[..., 0] = left[..., 0, :], top[..., 0]
    return (top + left) / 2 + 128


def _down(x: Tensor) -> Tensor:
    return functional.pad(x, (0, 0, 1, -1))


def _right(x: Tensor) -> Tensor:
    return functional.pad(x, (1, -1))


class _Causal(Conv):
    """Sees no row below. A kernel 3 wide is centred; one 2 wide sees no column to the right."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=(kernel[0] - 1, kernel[1] // 2))

    def forward(self, input: Tensor) -> Tensor:
        # Padding both sides and dropping the excess saves a padded copy of the input.
        height, width = (side // self.stride[0] for side in input.shape[2:])
        return super().forward(input)[..., :height, :width]


class _First(nn.Module):
    """The only shifts: after them no position has seen its own pixel."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.above = _Causal(inputs, filters, (2, 3))
        self.row_above = _Causal(inputs, filters, (1, 3))
        self.left = _Causal(inputs, filters, (2, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _down(self.above(x)), _down(self.row_above(x)) + _right(self.left(x))


class _Gated(nn.Module):
    def __init__(self, filters: int, kernel: tuple[int, int], sides: int, dropout: float) -> None:
        super().__init__()
        self.inner = _Causal(filters, filters, kernel)
        self.side = Conv(sides * filters, filters, 1, bias=False) if sides else None
        self.dropout = nn.Dropout(dropout)
        self.outer = _Causal(filters, 2 * filters, kernel)

    def forward(self, x: Tensor, *sides: Tensor) -> Tensor:
        hidden = self.inner(elu(x))
        if self.side is not None:
            hidden = self.side(elu(torch.cat(sides, 1) if len(sides) > 1 else sides[0])) + hidden
        return x + functional.glu(self.outer(self.dropout(elu(hidden))), 1)


class _Block(nn.Module):
    def __init__(self, filters: int, dropout: float, *, skips: bool) -> None:
        super().__init__()
        self.above = _Gated(filters, (2, 3), int(skips), dropout)
        self.before = _Gated(filters, (2, 2), 1 + skips, dropout)

    def forward(self, streams: tuple[Tensor, Tensor], skip: tuple[Tensor, ...] = ()) -> tuple[Tensor, Tensor]:
        above = self.above(streams[0], *skip[:1])
        return above, self.before(streams[1], above, *skip[1:])


class _Resize(nn.Module):
    """Halves both streams at stride 2. At stride 1 it doubles them: each position writes a 2×2 patch."""

    def __init__(self, filters: int, stride: int) -> None:
        super().__init__()
        self._factor = 2 // stride
        self.above = _Causal(filters, filters * self._factor**2, (stride, 3), stride)
        self.before = _Causal(filters, filters * self._factor**2, (stride, stride), stride)

    def forward(self, streams: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        resized = (self.above(streams[0]), self.before(streams[1]))
        return tuple(
            functional.pixel_shuffle(x, self._factor).contiguous(memory_format=torch.channels_last)
            for x in resized
        )
