"""How loops are compiled: once, for fixed types, and cached on disk."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types


def reads(ndim: int, dtype: Any = types.float64) -> types.Array:
    return types.Array(dtype, ndim, "C", readonly=True)


def writes(ndim: int, dtype: Any = types.float64) -> types.Array:
    return types.Array(dtype, ndim, "C")


def indices(ndim: int) -> types.Array:
    """Unsigned, so that the compiler need not allow for negative indexing."""
    return reads(ndim, types.uint32)


COUNT = types.int64


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return numba.njit(arguments, cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


inline = numba.njit(inline="always")
