"""Which axes of an array are images, rows, columns and channels."""

from typing import Any

from numpy.typing import NDArray

CHANNELS = (1, 3, 4)


def as_stack(array: NDArray[Any]) -> NDArray[Any] | None:
    """A view as (images, height, width) or (images, height, width, channels), if the shape allows one."""
    match array.shape:
        case (_, _, _, last) if last in CHANNELS:
            return array
        case (_, second, _, _) if second in CHANNELS:
            return array.transpose(0, 2, 3, 1)
        case (_, _, last):
            return array[None] if last in CHANNELS else array
    return None
