"""cuDNN's settings for the length of a block.

`torch.backends.cudnn.flags` would do, but it reads `allow_tf32`, which raises once the host program has set
`fp32_precision`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def settings(*, benchmark: bool, tf32: bool) -> Iterator[None]:
    cudnn: Any = torch.backends.cudnn
    precision = "tf32" if tf32 else "ieee"
    with ExitStack() as undo:
        for name, value in {"enabled": True, "benchmark": benchmark, "deterministic": False}.items():
            undo.callback(setattr, cudnn, name, getattr(cudnn, name))
            setattr(cudnn, name, value)
        # Each level follows the one above until it is set, so none is set that need not be.
        for level, above in ((cudnn, torch.backends), (cudnn.conv, None)):
            if cudnn.conv.fp32_precision != precision:
                follows = above and above.fp32_precision == level.fp32_precision
                undo.callback(setattr, level, "fp32_precision", "none" if follows else level.fp32_precision)
                level.fp32_precision = precision
        yield
