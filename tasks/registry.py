"""The analyses that a job file may name: the built-in ones, and installed plug-ins."""

from __future__ import annotations

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panelforge.tasks.spec import AnalysisSpec

BUILT_IN = {
    "markers": "panelforge.tasks.markers.spec:MarkersSpec",
    "validate": "panelforge.tasks.validate.spec:ValidateSpec",
    "search": "panelforge.tasks.search.spec:SearchSpec",
    "cluster": "panelforge.tasks.cluster.spec:ClusterSpec",
}


def _installed() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group="panelforge.analyses")}


def names() -> list[str]:
    return list(BUILT_IN | _installed())


def position(name: str) -> tuple[int, str]:
    """A sort key, so that the order of a job file's tables changes nothing."""
    return (list(BUILT_IN).index(name) if name in BUILT_IN else len(BUILT_IN), name)


def spec_class(name: str) -> type[AnalysisSpec] | None:
    target = BUILT_IN.get(name) or _installed().get(name)
    found: type[AnalysisSpec] | None = resolve_name(target) if target else None
    return found
