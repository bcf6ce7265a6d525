"""How kernels are compiled.

Numba's disk cache watches only a kernel's own file. Code that kernels of other files call
therefore lives in `kernels/inlined`, whose checksum is part of every cached kernel's name. Each new
combination of argument types compiles again: pass int64 and float64 arrays in C order.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_INTERNAL = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "error_model": "numpy",
}
_SHARED = [Path(__file__), *sorted(Path(__file__).parent.glob("kernels/inlined/*.py"))]
_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


def kernel(function: Function) -> Function:
    """Compile and cache. The GIL is released, or a long call would stop the lease's heartbeat."""
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    compiler = njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def helper(function: Function) -> Function:
    """A function for kernels alone, cached with its callers. It cannot make an array, and in
    return counts no references to those that it is given.
    """
    return cast(Function, njit(**_INTERNAL, fastmath=_FAST_MATH)(function))


def step(function: Function) -> Function:
    """A helper that is always inlined, so that vectors stay in registers. Its sums keep order."""
    return cast(Function, njit(**_INTERNAL, forceinline=True)(function))
