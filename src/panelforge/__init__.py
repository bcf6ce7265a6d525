"""Find biomarker panels in omics data and tell the truth about them.

The names below are imported when first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panelforge.client.api import Job, cluster, markers, read, run, search, submit, validate
    from panelforge.client.model import Model, load_model
    from panelforge.client.results import Results
    from panelforge.core.errors import InputError, PanelforgeError
    from panelforge.formats.study import Study

__all__ = [
    "InputError",
    "Job",
    "Model",
    "PanelforgeError",
    "Results",
    "Study",
    "cluster",
    "load_model",
    "markers",
    "read",
    "run",
    "search",
    "submit",
    "validate",
]

_HOMES = {
    "InputError": "core.errors",
    "PanelforgeError": "core.errors",
    "Model": "client.model",
    "load_model": "client.model",
    "Results": "client.results",
    "Study": "formats.study",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'panelforge' has no attribute {name!r}")
        return getattr(import_module(f"panelforge.{_HOMES.get(name, 'client.api')}"), name)

    def __dir__() -> list[str]:
        return __all__
