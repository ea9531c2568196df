"""Which frames the model trains on, and which are kept to judge it by."""

import numpy as np
from numpy.typing import NDArray

_SHARE = 0.3
_MOST = 6000
_BLOCKS = 5


def held_out(count: int) -> NDArray[np.bool_]:
    """Whole blocks of time, since a video frame's neighbours are near-copies of it. The last block is one."""
    share = min(_SHARE, _MOST / count)
    return (np.arange(count) + 0.5) * _BLOCKS / count % 1 >= 1 - share
