"""A small exact likelihood: each pixel given the few pixels above it and to its left.

    p(x) = ∏ᵢ Mixture(xᵢ | MLP(neighbours of i, position i))

The network sees its neighbours as differences from the mean of the left and top pixels, divided by their mean
size (the pixel's `unit`), and answers in the same unit. A faint edge and a strong one are then one lesson, which is
why a few thousand weights and a minute of training are enough.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.mixture import OUTPUTS, Mixture, decorrelate
from oddframe_models.schedule import Preset, Schedule

PRESETS = {
    "default": Preset({"radius": 2, "width": 32, "components": 2}, Schedule(batch=4, rate=1e-2, steps=8000)),
}

_PIXELS = SIDE * SIDE
_LEAST_UNIT = 0.25


class Local(Density):
    family = "local"
    inside: Tensor
    shares: Tensor
    anchor_shares: Tensor

    def __init__(self, radius: int, width: int, components: int) -> None:
        super().__init__(radius=radius, width=width, components=components)
        self._radius = radius
        span = range(-radius, radius + 1)
        self._offsets = [(down, right) for down in span for right in span if (down, right) < (0, 0)]
        self.first = nn.Linear(3 * len(self._offsets) + 6, width, bias=False)
        self.position = nn.Parameter(torch.zeros(width, _PIXELS))
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, OUTPUTS * components)
        with torch.no_grad():
            self.last.weight.mul_(0.1)
            self.last.bias.zero_().view(OUTPUTS, components)[4:7] = torch.linspace(0, 1.5, components)

        inside = self._neighbours(torch.ones(1, 1, SIDE, SIDE))[0, 0]
        distance = torch.tensor(self._offsets).square().sum(1, keepdim=True)
        self.register_buffer("inside", inside, persistent=False)
        self.register_buffer("shares", inside.sum(0).clamp(min=1).reciprocal(), persistent=False)
        nearest = inside * (distance == 1)
        self._nearest = [self._offsets.index(offset) for offset in ((-1, 0), (0, -1))]
        self.register_buffer("anchor_shares", nearest.sum(0).clamp(min=1).reciprocal(), persistent=False)

    def _neighbours(self, planes: Tensor) -> Tensor:
        """(N, channels, neighbours, pixels), zero outside the image."""
        reach = self._radius
        padded = functional.pad(planes, (reach, reach, reach, 0))
        shifted = [
            padded[..., reach + down : reach + down + SIDE, reach + right : reach + right + SIDE]
            for down, right in self._offsets
        ]
        return torch.stack(shifted, 2).flatten(3)

    def _predict(self, pixels: Tensor) -> tuple[Mixture, Tensor, Tensor]:
        neighbours = self._neighbours(decorrelate(pixels - 128))
        top, left = self._nearest
        anchor = (neighbours[:, :, top] + neighbours[:, :, left]) * self.anchor_shares
        differences = neighbours.addcmul_(anchor.unsqueeze(2), self.inside, value=-1)
        unit = differences.abs().sum(2).mul_(self.shares).add_(_LEAST_UNIT)
        unit[:, :, 0] = 32
        differences /= unit.unsqueeze(2)
        features = torch.cat([differences.flatten(1, 2), unit.log() - 1, anchor / 64], 1)
        hidden = _layer(self.first.weight, self.position, features).relu_()
        hidden = _layer(self.second.weight, self.second.bias[:, None], hidden).relu_()
        outputs = _layer(self.last.weight, self.last.bias[:, None], hidden)
        return Mixture(outputs, anchor.cumsum(1) + 128, unit), hidden, unit

    def loss(self, images: Tensor) -> Tensor:
        pixels = images.contiguous().float()
        return self._predict(pixels)[0].bits(pixels.flatten(2)).mean() / 3

    def assess(self, images: Tensor) -> Assessment:
        pixels = images.contiguous().float()
        mixture, hidden, unit = self._predict(pixels)
        bits = mixture.bits(pixels.flatten(2)) / 3
        statistics = torch.cat([unit.log().mean(2), hidden.float().mean(2)], 1)
        return Assessment(bits.mean(1), statistics, bits.view(-1, SIDE, SIDE))

    @torch.no_grad()
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        pixels = self.position.new_zeros(count, 3, SIDE, SIDE)
        rows, columns = torch.meshgrid(torch.arange(SIDE), torch.arange(SIDE), indexing="ij")
        # The pixels of one slanted line do not see each other, so they are drawn together.
        lines = (rows * (self._radius + 1) + columns).to(pixels.device)
        for line in range(int(lines.max()) + 1):
            drawn = self._predict(pixels)[0].sample(generator).view_as(pixels)
            pixels = torch.where(lines == line, drawn, pixels)
        return pixels.to(torch.uint8)


def _layer(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """Channels stay first, so that every later step runs along whole rows of pixels."""
    return torch.baddbmm(bias, weight.expand(len(inputs), -1, -1), inputs)
