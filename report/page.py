"""A finished job as one offline HTML page."""

import json
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from panelforge.core.results import JobResults
from panelforge.report import study, wording
from panelforge.report.blocks import Chart
from panelforge.report.figures import as_svg, sections
from panelforge.report.style import NARROW

_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class _Picture:
    chart: Chart
    file: str
    svg: str
    width: int
    height: int

    @classmethod
    def of(cls, analysis: str, chart: Chart) -> "_Picture":
        svg, *inches = as_svg(chart)
        width, height = (round(size * _PIXELS_PER_INCH) for size in inches)
        return cls(chart, f"{analysis}-{chart.name}.svg", svg, width, height)

    @property
    def wide(self) -> bool:
        return self.width > round(NARROW * _PIXELS_PER_INCH)

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()


def render_report(results: JobResults) -> str:
    """The whole page, with nothing to fetch and no script."""
    return _render(results)[0]


def write_report(results: JobResults, folder: Path) -> None:
    """`report.html`, and each figure as a vector file under `figures/`."""
    page, pictures = _render(results)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        (folder / "figures" / picture.file).write_text(picture.svg, encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")


def _render(results: JobResults) -> tuple[str, list[_Picture]]:
    parts = sections(results)
    pictures = {
        (name, block.name): _Picture.of(name, block)
        for name, section in parts.items()
        for block in section.blocks
        if isinstance(block, Chart)
    }
    templates = Environment(
        loader=PackageLoader("panelforge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    warnings = [line for name in parts for line in results.summaries[name]["warnings"]]
    page = templates.get_template("report.html").render(
        results=results,
        sections=parts,
        pictures=pictures,
        subject=study.subject(results.study),
        warnings=study.warnings(results.study, warnings),
        methods=study.methods(results),
        listings=study.listings(results.study),
        spec=json.dumps(results.spec, indent=2, ensure_ascii=False),
        percent=wording.percent,
    )
    return page, list(pictures.values())
