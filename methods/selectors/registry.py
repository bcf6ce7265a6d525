"""The selectors that a job may name."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from panelforge.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from panelforge.methods.selectors.base import Selector

BUILT_IN = {
    "t": "univariate:ByT",
    "f": "univariate:ByF",
    "s2n": "univariate:BySignalToNoise",
    "shift": "shift:LargestShift",
    "lasso": "lasso:Lasso",
    "rfe": "rfe:Elimination",
    "radius_margin": "radius_margin:RadiusMargin",
    "gene_shaving": "gene_shaving:GeneShaving",
    "ga": "genetic:Genetic",
    "fixed": "given:Signature",
    "random": "given:RandomPanel",
    "all": "given:Everything",
}


def selector_class(name: str) -> type[Selector]:
    if name not in BUILT_IN:
        raise InputError(f"unknown selector {name!r}. {suggestion(name, BUILT_IN)}")
    found: type[Selector] = resolve_name(f"panelforge.methods.selectors.{BUILT_IN[name]}")
    return found
