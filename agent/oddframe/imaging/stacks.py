"""Arrays of images: which axes are images, rows, columns and channels, and how NumPy files hold them."""

import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddframe.errors import InputError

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


def load_stack(path: Path) -> NDArray[Any]:
    """As (images, height, width) or (images, height, width, channels)."""
    array = _array(path)
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise InputError(f"{path} holds {array.dtype} values; save pixels from 0 to 255 as uint8")
    stack = as_stack(array)
    if stack is None:
        raise InputError(
            f"the shape of {path}, {array.shape}, does not say where its images begin; "
            "save them as (N, H, W) for grey or (N, H, W, 3) for colour"
        )
    if stack.ndim == 3 and len(stack) == 3:
        warnings.warn(
            f"{path} is read as three grey images; if it is one in colour, save it as (1, 3, H, W)",
            stacklevel=3,
        )
    return stack


def _array(path: Path) -> NDArray[Any]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.asarray(loaded)
        with loaded:
            names = ["images"] if "images" in loaded else loaded.files
            arrays = {name: np.asarray(loaded[name]) for name in names}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
        raise InputError(f"cannot read {path} as an array of pixels: {cause}") from error
    # Labels and the like often lie beside the images.
    stacks = [array for array in arrays.values() if array.ndim > 2] or list(arrays.values())
    if len(stacks) != 1:
        raise InputError(f"{path} holds the arrays {list(arrays)}; name the one to read 'images'")
    return stacks[0]
