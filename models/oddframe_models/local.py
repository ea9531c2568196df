"""A small exact likelihood: each pixel given the few pixels above it and to its left.

    p(x) = ∏ᵢ Mixture(xᵢ | MLP(neighbours of i, position i))

The network sees its neighbours as differences from the mean of the left and top pixels, divided by their mean
size (the pixel's `unit`), and answers in the same unit. A faint edge and a strong one are then one lesson, which is
why a few thousand weights and a minute of training are enough.

It is also why the network would predict a flat area as well as a compressor does, and leave a blank frame's S at 0.
So it always allows for about a level of sensor noise, which costs photographs almost nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddframe_models.density import SIDE, Assessment, Density
from oddframe_models.mixture import OUTPUTS, Mixture, decorrelate
from oddframe_models.schedule import Preset, Schedule

PRESETS = {
    "default": Preset({"radius": 2, "width": 32, "components": 2}, Schedule(batch=4, rate=1e-2, steps=8000)),
    "large": Preset({"radius": 3, "width": 96, "components": 4}, Schedule(batch=8, rate=6e-3, steps=20_000)),
}

_PIXELS = SIDE * SIDE
_LEAST_UNIT = 0.25
_FIRST_UNIT = 32.0
"""Of the first pixel, which has no neighbours."""
_NOISE_SCALE = 0.75


class _Weights(NamedTuple):
    """One model's, or with an axis in front, a model's for each image."""

    first: Tensor
    position: Tensor
    second: Tensor
    second_bias: Tensor
    last: Tensor
    last_bias: Tensor


class Local(Density):
    family = "local"
    inside: Tensor
    shares: Tensor
    anchor_shares: Tensor
    least_unit: Tensor

    def __init__(self, *, radius: int, width: int, components: int) -> None:
        super().__init__(radius=radius, width=width, components=components)
        span = range(-radius, radius + 1)
        offsets = [(down, right) for down in span for right in span if (down, right) < (0, 0)]
        self._lags = [-down * SIDE - right for down, right in offsets]
        self._nearest = [self._lags.index(SIDE), self._lags.index(1)]

        self.first = nn.Linear(3 * len(offsets) + 6, width, bias=False)
        self.position = nn.Parameter(torch.zeros(width, _PIXELS))
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, OUTPUTS * components)
        with torch.no_grad():
            self.last.weight.mul_(0.1)
            # Components that start alike stay alike.
            self.last.bias.zero_().view(OUTPUTS, components)[4:7] = torch.linspace(0, 1.5, components)

        places = torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)) + torch.tensor(offsets)[:, None]
        inside = ((places >= 0) & (places < SIDE)).all(2).float()
        nearest = inside[self._nearest]
        constants = {
            "inside": inside,
            "shares": 1 / inside.sum(0).clamp(min=1),
            "anchor_shares": nearest / nearest.sum(0).clamp(min=1),
            "least_unit": torch.where(inside.any(0), _LEAST_UNIT, _FIRST_UNIT),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def _weights(self) -> _Weights:
        first, second, last = self.first, self.second, self.last
        return _Weights(first.weight, self.position, second.weight, second.bias, last.weight, last.bias)

    def _predict(self, pixels: Tensor, weights: _Weights) -> tuple[Mixture, Tensor]:
        """For (N, 3, 1024) levels: their mixture, and the logarithm of their units."""
        # In a flattened image each neighbour is a whole slice. Those that wrap around a side are masked.
        reach = max(self._lags)
        padded = functional.pad(decorrelate(pixels - 128), (reach, 0))
        neighbours = [padded[..., reach - lag : -lag] for lag in self._lags]
        top, left = (neighbours[index] for index in self._nearest)
        anchor = (top * self.anchor_shares[0]).addcmul_(left, self.anchor_shares[1])

        features = torch.stack([*neighbours, anchor, anchor], 1)
        differences = features[:, :-2].sub_(anchor.unsqueeze(1)).mul_(self.inside.unsqueeze(1))
        unit = torch.addcmul(self.least_unit, differences.abs().sum(1), self.shares)
        differences.mul_(unit.reciprocal().unsqueeze(1))
        log_unit = unit.log()
        features[:, -2].copy_(log_unit).sub_(1)
        features[:, -1].div_(64)

        hidden = _layer(weights.first, weights.position, features.flatten(1, 2)).relu_()
        hidden = _layer(weights.second, weights.second_bias[..., None], hidden).relu_()
        outputs = _layer(weights.last, weights.last_bias[..., None], hidden)
        mixture = Mixture(outputs, anchor.cumsum(1).add_(128), unit)
        mixture.allow_for_noise(_NOISE_SCALE)
        return mixture, log_unit

    def loss(self, images: Tensor) -> Tensor:
        pixels = _levels(images)
        return self._predict(pixels, self._weights())[0].bits(pixels).mean() / 3

    def assess(self, images: Tensor) -> Assessment:
        return self._assess(images, self._weights())

    @classmethod
    def assess_each(cls, models: Sequence[Self], images: Tensor) -> Assessment:
        """Each image by its own model, in one pass. The models are of one size."""
        weights = zip(*(model._weights() for model in models), strict=True)
        return models[0]._assess(images, _Weights(*map(torch.stack, weights)))

    def _assess(self, images: Tensor, weights: _Weights) -> Assessment:
        pixels = _levels(images)
        mixture, log_unit = self._predict(pixels, weights)
        residuals = mixture.residuals(pixels)
        bits = mixture.channel_bits(pixels, residuals)
        misses = residuals.abs_().mul_(mixture.sharpness).clamp_(max=4).mul_(mixture.weights).sum(2)
        # How much of the image is flat, faint, textured and busy.
        busier = torch.stack([(log_unit[:, 0] - level).clamp_(0, 1).mean(1) for level in range(-1, 4)], 1)
        statistics = [
            *_moments(bits),
            *_moments(log_unit),
            misses.mean(2),
            (0.01 - busier.diff()).sqrt(),
        ]
        pixel_bits = bits.mean(1)
        return Assessment(pixel_bits.mean(1), torch.cat(statistics, 1), pixel_bits.view(-1, SIDE, SIDE))

    @torch.no_grad()
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        pixels = self.position.new_zeros(count, 3, _PIXELS)
        places = torch.arange(_PIXELS, device=pixels.device)
        # The pixels of one slanted line do not see each other, so they are drawn together.
        lines = places // SIDE * (self.size["radius"] + 1) + places % SIDE
        for line in range(int(lines.max()) + 1):
            mixture, _ = self._predict(pixels, self._weights())
            pixels = torch.where(lines == line, mixture.sample(generator), pixels)
        return pixels.view(count, 3, SIDE, SIDE).to(torch.uint8)


def _levels(images: Tensor) -> Tensor:
    return images.contiguous().flatten(2).float()


def _layer(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    """Channels stay first, so that every later step runs along whole rows of pixels."""
    return torch.baddbmm(bias, weight.expand(len(inputs), -1, -1), inputs)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation, in a fraction of the time of torch.std_mean on a CPU."""
    mean = values.mean(2, keepdim=True)
    return mean.squeeze(2), (values - mean).square_().mean(2).sqrt()
