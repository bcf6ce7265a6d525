"""A job's sections, and their figures by name."""

from collections.abc import Callable
from io import StringIO

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from panelforge.core.errors import InputError, suggestion
from panelforge.core.results import JobResults
from panelforge.report.blocks import Chart, Section
from panelforge.report.sections import cluster, markers, search, validate
from panelforge.report.style import house_style

_SVG_DPI = 72

# In the order of the page: what was tested on unseen samples comes first.
_SECTIONS: dict[str, Callable[[JobResults], Section]] = {
    "search": search.section,
    "validate": validate.section,
    "markers": markers.section,
    "cluster": cluster.section,
}


def sections(results: JobResults) -> dict[str, Section]:
    """By analysis. One that the report does not know still shows its headline and warnings."""
    known = {name: build(results) for name, build in _SECTIONS.items() if name in results.summaries}
    return known | {name: Section(name) for name in results.summaries if name not in known}


def _charts(results: JobResults) -> dict[str, Chart]:
    return {
        f"{name}/{block.name}": block
        for name, section in sections(results).items()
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
        return charts[name].draw()


def as_svg(chart: Chart) -> tuple[str, float, float]:
    """The file's text, which is the same on every run, and its width and height in inches."""
    text = StringIO()
    with house_style():
        figure = chart.draw()
        # Left to itself, `savefig` draws everything once just to lay it out.
        FigureCanvasSVG(figure)
        figure.set_dpi(_SVG_DPI)
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    width, height = figure.get_size_inches()
    return text.getvalue(), width, height
