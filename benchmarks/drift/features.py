"""The features that the agent gives uploads, without the agent."""

import io
from itertools import islice

import numpy as np
import torch
from PIL import Image

from oddframe.detectors.features.backbone import embedder, pin
from oddframe.detectors.features.pinned import SIDE
from oddframe.imaging.views import large_view
from oddframe.kinds import KINDS


def embedded(images):
    """(images, features), of encoded images."""
    embed, parts = embedder(pin(KINDS["uploads"].backbone), torch.device("cpu")), []
    views = (large_view(np.asarray(Image.open(io.BytesIO(each)).convert("RGB")), SIDE) for each in images)
    while some := list(islice(views, 64)):
        parts.append(embed(some).numpy())
    return np.concatenate(parts)
