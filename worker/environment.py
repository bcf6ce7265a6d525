"""What results depend on besides the job itself."""

import platform
from functools import cache
from importlib.metadata import version

from threadpoolctl import threadpool_info

from panelforge.core.shards import Document
from panelforge.core.version import NUMERICS_VERSION
from panelforge.methods.jit import TARGET


@cache
def describe_environment() -> Document:
    libraries = ("panelforge", "numpy", "scipy", "numba", "pandas", "scikit-learn")
    kernels = {
        f"{pool['internal_api']} {pool.get('architecture') or ''}".strip()
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return {
        **{name: version(name) for name in libraries},
        "numerics": NUMERICS_VERSION,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "numba_target": TARGET,
        "blas": ", ".join(sorted(kernels)),
    }
