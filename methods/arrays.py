"""The arrays that the methods pass around."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], *, zeros: bool = True) -> Floats:
    """An array that starts on a cache line; a vector that straddles two takes twice as long."""
    size = math.prod(shape)
    padded = (np.zeros if zeros else np.empty)(size + _CACHE_LINE // 8)
    start = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[start : start + size].reshape(shape)
