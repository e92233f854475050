"""Short names for array types, and the one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]


# Every fast-math licence except those that assume away NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel[T: Callable[..., Any]](function: T) -> T:
    """Compile with numba: cached on disk, and free of the GIL so that other sensors keep running."""
    import numba  # 0.3 s, which only the users of kernels should pay

    jit = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
    return cast(T, jit(function))
