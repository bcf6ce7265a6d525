"""A job's sections, and their figures by name."""

from collections.abc import Callable
from io import StringIO
from pkgutil import resolve_name

from matplotlib.figure import Figure
from pydantic import BaseModel

from panelforge.core.errors import InputError, suggestion
from panelforge.core.results import JobResults
from panelforge.report.blocks import Chart, Section
from panelforge.report.reading import summary_of
from panelforge.report.released import upgraded
from panelforge.report.style import house_style

# In the order of the page: what was tested on unseen samples comes first.
_SECTIONS = {
    "validate": "panelforge.report.sections.validate:section",
    "search": "panelforge.report.sections.search:section",
    "markers": "panelforge.report.sections.markers:section",
    "cluster": "panelforge.report.sections.cluster:section",
}


class _AnySummary(BaseModel):
    headline: list[str]
    warnings: list[str]
    methods: str = ""


def sections(results: JobResults) -> dict[str, Section]:
    """By analysis. One that the report does not know still shows its headline and warnings."""
    found = {}
    for name in filter(results.summaries.__contains__, {**_SECTIONS, **results.summaries}):
        if name in _SECTIONS:
            build: Callable[[JobResults], Section] = resolve_name(_SECTIONS[name])
            found[name] = build(results)
        else:
            summary = summary_of(results, name, _AnySummary)
            found[name] = Section(name, summary.headline, summary.warnings, summary.methods)
    return found


def _charts(results: JobResults) -> dict[str, Chart]:
    return {
        f"{name}/{block.name}": block
        for name, section in sections(upgraded(results)).items()
        for block in section.blocks
        if isinstance(block, Chart)
    }


def figure_names(results: JobResults) -> list[str]:
    """Such as `markers/volcano`."""
    return list(_charts(results))


def draw(results: JobResults, name: str) -> Figure:
    charts = _charts(results)
    if name not in charts:
        raise InputError(f"This job has no figure {name!r}. {suggestion(name, charts)}")
    with house_style():
        figure = charts[name].draw()
        figure.draw_without_rendering()  # ticks take their style when they are first drawn
    return figure


def as_svg(figure: Figure) -> str:
    """The file's text, which under `house_style` is the same on every run."""
    text = StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
