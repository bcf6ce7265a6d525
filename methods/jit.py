"""How kernels are compiled.

Numba's disk cache watches only a kernel's own file. Code that kernels of other files call
therefore lives in `kernels/inlined`, whose checksum is part of every cached kernel's name. Each new
combination of argument types compiles again: pass int64 and float64 arrays in C order.
"""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite.binding import Linkage, get_host_cpu_name
from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature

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

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
TARGET = f"{config.CPU_NAME or get_host_cpu_name()} {zlib.crc32(_FEATURES.encode()):08x}"
"""The CPU that kernels are compiled for, and a checksum of its features. It can change a sum's
last digits."""
HAS_AVX512 = "+avx512f" in _FEATURES


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """A kernel that always calls its own copies of its helpers.

    Each copy is optimised apart, so may order a sum differently. Left public, the one that is
    called would be whichever the process had loaded first, and last digits would depend on that.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache that is full, unreadable or damaged costs time, and nothing else."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler. Compiled code needs only these symbols.
        rtsys.initialize(context)
        import_module("numba.cpython.hashing")
        try:
            found = self._load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None
        # Processes that save at the same moment can give two signatures the same file.
        wanted = tuple(normalize_signature(signature)[0])
        return found if found and tuple(found.signature.args) == wanted else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            _warn_of_no_cache()


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger("panelforge").warning(
        "Compiled kernels cannot be saved, so every run compiles them again. "
        "Set NUMBA_CACHE_DIR to a writable folder with some room."
    )


def kernel(function: Function) -> Function:
    """Compile and cache. The GIL is released, or a long call would stop the lease's heartbeat."""
    # Each kind of CPU has files of its own, since hosts may share a home folder.
    function.__qualname__ += f"_{zlib.crc32(TARGET.encode(), _CHECKSUM):08x}"
    compiled = njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", pipeline_class=_Compiler)(
        function
    )
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # no folder is writable
        _warn_of_no_cache()
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A function for kernels alone, cached with its callers. It cannot make an array, and in
    return counts no references to those that it is given.
    """
    return cast(Function, njit(**_INTERNAL, fastmath=_FAST_MATH)(function))


def step(function: Function) -> Function:
    """A helper that is always inlined, so that vectors stay in registers. Its sums keep order."""
    return cast(Function, njit(**_INTERNAL, forceinline=True)(function))
