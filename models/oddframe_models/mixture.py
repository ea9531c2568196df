"""A discretised logistic mixture over one pixel's three levels (Salimans et al. 2017).

A network predicts how a pixel differs from an `anchor`, a first guess made from earlier pixels. With
o = pixel − anchor, each component has logistic residuals

    r₀ = o_R − m₀        r₁ = (o_G − o_R) − m₁ − c₀·r₀        r₂ = (o_B − o_G) − m₂ − c₁·r₀ − c₂·r₁

so outputs of zero already say that the channels move together. A level takes the mass within ±½ of it, and 0 and
255 take the tails. A small uniform share bounds the cost of a level at 20 bits, which lets the sums run on
probabilities: several times cheaper than on their logarithms, and still exactly normalised.
"""

import torch
from torch import Tensor

OUTPUTS = 10
"""For each component: a weight, three means, three scales and three couplings."""

_FLOOR = 2.0**-20
_FAR = 1e6
_LOG_SCALE_LIMIT = 6.0


class Mixture:
    """`outputs` is (N, 10·K, ...). `anchor` is (N, 3, ...), in levels.

    `unit`, shaped like `anchor`, is the expected size of the residuals in levels: means and scales are multiples
    of it.
    """

    def __init__(self, outputs: Tensor, anchor: Tensor, unit: Tensor) -> None:
        parts = torch.unflatten(outputs.float(), 1, (OUTPUTS, -1))
        logits, self._means, log_scales, self._couplings = torch.split(parts, [1, 3, 3, 3], 1)
        self._anchor, self._unit = anchor, unit.unsqueeze(2)
        self.weights = logits.softmax(2)
        """(N, 1, K, ...)"""
        self.sharpness = log_scales.clamp(-_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT).exp() / self._unit
        """(N, 3, K, ...) one over each scale, in levels."""

    def allow_for_noise(self, scale: float) -> None:
        """Never be surer of the first channel than noise of this scale, in levels, would allow.

        Its means are kept within the levels too, or 0 and 255 could be made certain from beyond them.
        """
        anchor, unit = self._anchor[:, :1].unsqueeze(2), self._unit[:, :1]
        means = self._means[:, :1].clamp(-anchor / unit, (255 - anchor) / unit)
        self._means = torch.cat([means, self._means[:, 1:]], 1)
        self.sharpness = torch.cat([self.sharpness[:, :1].clamp(max=1 / scale), self.sharpness[:, 1:]], 1)

    def residuals(self, pixels: Tensor) -> Tensor:
        """(N, 3, K, ...) in levels."""
        offsets = decorrelate(pixels - self._anchor).unsqueeze(2)
        red, green, blue = torch.addcmul(offsets, self._means, self._unit, value=-1).unbind(1)
        couplings = self._couplings.unbind(1)
        green = green.addcmul(couplings[0], red, value=-1)
        blue = blue.addcmul(couplings[1], red, value=-1).addcmul(couplings[2], green, value=-1)
        return torch.stack([red, green, blue], 1)

    def _masses(self, pixels: Tensor, residuals: Tensor) -> Tensor:
        """(N, 3, K, ...) each component's probability of each level, given the channels before it."""
        above = (pixels - 254).clamp_(min=0).mul_(_FAR).add_(0.5).unsqueeze(2)
        below = (1 - pixels).clamp_(min=0).mul_(_FAR).add_(0.5).unsqueeze(2)
        upper = (residuals + above).mul(self.sharpness).sigmoid_()
        lower = (residuals - below).mul(self.sharpness).sigmoid_()
        return (upper - lower).mul_(1 - 256 * _FLOOR).add_(_FLOOR)

    def bits(self, pixels: Tensor) -> Tensor:
        """(N, ...) −log₂ of each pixel's probability. `pixels` is (N, 3, ...), whole levels as floats."""
        red, green, blue = self._masses(pixels, self.residuals(pixels)).unbind(1)
        return -(self.weights.squeeze(1) * red * green * blue).sum(1).log2()

    def channel_bits(self, pixels: Tensor, residuals: Tensor) -> Tensor:
        """(N, 3, ...) `bits` split into red, green given red, and blue given both. Not for training."""
        joint = self._masses(pixels, residuals)
        joint[:, :1].mul_(self.weights)
        joint[:, 1].mul_(joint[:, 0])
        joint[:, 2].mul_(joint[:, 1])
        return decorrelate(joint.sum(2).log2_()).neg_()

    def sample(self, generator: torch.Generator) -> Tensor:
        """(N, 3, ...) whole levels as floats. The uniform share, one level in 4,096, is left out."""

        def uniform(like: Tensor) -> Tensor:
            drawn = torch.rand(like.shape, generator=generator, device=generator.device)
            return drawn.to(like.device).clamp(1e-6, 1 - 1e-6)

        chosen = (self.weights / -uniform(self.weights).log()).argmax(2, keepdim=True)
        noise = uniform(self._anchor).logit() / self.sharpness.take_along_dim(chosen, 2).squeeze(2)
        pixels = self._anchor.clone()
        for channel in range(3):
            # A residual moves one for one with its own channel's level.
            residual = self.residuals(pixels).take_along_dim(chosen, 2).squeeze(2)
            pixels[:, channel] = (pixels + noise - residual)[:, channel].round().clamp(0, 255)
        return pixels


def decorrelate(colours: Tensor) -> Tensor:
    """R, G − R and B − G along axis 1."""
    return torch.cat([colours[:, :1], colours.diff(dim=1)], 1)
