"""Find biomarker panels in omics data and tell the truth about them.

The names below are imported when first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panelforge.client.api.analyses import Job, cluster, markers, read, run, search, submit, validate
    from panelforge.client.api.model import Model, load_model
    from panelforge.client.api.results import Results
    from panelforge.core.errors import InputError, PanelforgeError
    from panelforge.formats.study import Study
    from panelforge.methods.estimators.classifiers import (
        DLDA,
        KNN,
        LDA,
        MLHD,
        SVM,
        ClusterMap,
        Lasso,
        Logistic,
        ShrunkenCentroids,
        WeightedVoting,
    )
    from panelforge.methods.estimators.genetic import GeneticSelector
    from panelforge.methods.estimators.preprocessor import Preprocessor
    from panelforge.methods.estimators.selectors import (
        FixedSelector,
        LassoSelector,
        RFESelector,
        UnivariateSelector,
    )

__all__ = [
    "DLDA",
    "KNN",
    "LDA",
    "MLHD",
    "SVM",
    "ClusterMap",
    "FixedSelector",
    "GeneticSelector",
    "InputError",
    "Job",
    "Lasso",
    "LassoSelector",
    "Logistic",
    "Model",
    "PanelforgeError",
    "Preprocessor",
    "RFESelector",
    "Results",
    "ShrunkenCentroids",
    "Study",
    "UnivariateSelector",
    "WeightedVoting",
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
    "client.api.analyses": "Job cluster markers read run search submit validate",
    "client.api.model": "Model load_model",
    "client.api.results": "Results",
    "core.errors": "InputError PanelforgeError",
    "formats.study": "Study",
    "methods.estimators.classifiers": (
        "DLDA KNN LDA MLHD SVM ClusterMap Lasso Logistic ShrunkenCentroids WeightedVoting"
    ),
    "methods.estimators.genetic": "GeneticSelector",
    "methods.estimators.preprocessor": "Preprocessor",
    "methods.estimators.selectors": "FixedSelector LassoSelector RFESelector UnivariateSelector",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"panelforge.{module}"), name)
        raise AttributeError(f"module 'panelforge' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
