"""One BLAS thread, without which results would depend on the number of cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
"""For the environment of a process that has not yet imported NumPy."""


@contextmanager
def one_thread() -> Iterator[None]:
    """For a process that is not ours, such as a notebook's; it gets its threads back after."""
    from threadpoolctl import threadpool_limits

    before = {name: os.environ.get(name) for name in ONE_THREAD}
    if before != ONE_THREAD:
        # SciPy has a BLAS of its own. Loaded under our environment, it would keep one thread.
        import_module("scipy.linalg")
    os.environ.update(ONE_THREAD)
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
