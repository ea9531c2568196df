"""What every model family offers. Images are uint8 tensors of shape (N, 3, 32, 32)."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

SIDE = 32
DIMENSIONS = 3 * SIDE * SIDE


class Assessment(NamedTuple):
    """What one pass of a model says about a batch, in float32."""

    nll: Tensor
    """(N,) bits per dimension of the discrete image, comparable with a compressor's length."""
    statistics: Tensor
    """(N, F) other summaries that the pass gives for free. F is fixed for a model."""
    pixel_bits: Tensor
    """(N, 32, 32) where the bits were spent; its mean over an image is `nll`."""


class Density(nn.Module, ABC):
    """A distribution over images, rebuilt from `family`, `size` and its state dict."""

    family: ClassVar[str]

    def __init__(self, **size: int) -> None:
        super().__init__()
        self.size = size

    def start_from(self, images: Tensor) -> None:
        """Set the weights whose first values depend on the data. The trainer calls it once."""

    @abstractmethod
    def loss(self, images: Tensor) -> Tensor:
        """The batch's mean bits per dimension, to train on. It may draw random noise.

        Like `assess`, it is captured as a CUDA graph: it never reads a tensor's value in Python, and makes no
        tensor from Python data.
        """

    @abstractmethod
    def assess(self, images: Tensor) -> Assessment:
        """Deterministic, and for each image independent of the rest of the batch."""

    @abstractmethod
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        """Draw images."""
