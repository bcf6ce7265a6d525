"""The analyses that a job file may name: the built-in ones, and installed plug-ins."""

from importlib.metadata import EntryPoint, entry_points

BUILT_IN = {
    "markers": "panelforge.tasks.markers.spec:MarkersSpec",
    "validate": "panelforge.tasks.validate.spec:ValidateSpec",
    "search": "panelforge.tasks.search.spec:SearchSpec",
    "cluster": "panelforge.tasks.cluster.spec:ClusterSpec",
}


def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="panelforge.analyses")}


def names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_installed()]))


def position(name: str) -> tuple[int, str]:
    """A sort key, so that the order of a job file's tables changes nothing."""
    return (list(BUILT_IN).index(name) if name in BUILT_IN else len(BUILT_IN), name)


def target(name: str) -> str | None:
    """`module:Class` of its spec."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    return _installed()[name].value if name in _installed() else None


def packages(name: str) -> dict[str, str]:
    """A plug-in's version, on which its results depend."""
    dist = None if name in BUILT_IN else _installed()[name].dist
    return {dist.name: dist.version} if dist else {}
