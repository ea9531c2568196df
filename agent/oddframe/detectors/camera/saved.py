"""Arrays as fields of a monitor's saved state, which is JSON."""

import base64
import io
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from oddframe.imaging.look import Look


def _array_text(array: NDArray[Any]) -> str:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


SavedArray: TypeAlias = Annotated[
    Any,
    PlainSerializer(lambda array: None if array is None else _array_text(array)),
    PlainValidator(lambda text: text and np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)),
]
SavedLook: TypeAlias = Annotated[
    Any,
    PlainSerializer(lambda look: look and base64.b64encode(look.to_bytes()).decode()),
    PlainValidator(lambda text: text and Look.from_bytes(base64.b64decode(text))),
]
