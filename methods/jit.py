"""How kernels are compiled.

The disk cache misses edits to a kernel called from another file, so kernels that call each
other share a file. Each new combination of argument types compiles again: pass int64 and
float64 arrays in C order.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile and cache. The GIL is released, or a long call would stop the lease's heartbeat."""
    compiler = njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def helper(function: Function) -> Function:
    """A function for kernels alone, cached with its callers. It cannot make an array, and in
    return counts no references to those that it is given.
    """
    compiler = njit(
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        fastmath=_FAST_MATH,
        error_model="numpy",
    )
    return cast(Function, compiler(function))
