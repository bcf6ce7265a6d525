"""A finished job as one offline HTML page."""

import json
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from panelforge.core.results import JobResults
from panelforge.report import study, tripod
from panelforge.report.blocks import Chart, Listing, Names
from panelforge.report.figures import as_svg, sections
from panelforge.report.opening import Recommendation
from panelforge.report.released import upgraded
from panelforge.report.style import NARROW, house_style

_PIXELS_PER_INCH = 108


@dataclass(frozen=True)
class _Picture:
    chart: Chart
    file: str
    svg: str
    width: int
    height: int

    @classmethod
    def of(cls, analysis: str, chart: Chart) -> "_Picture":
        figure = chart.draw()
        width, height = (round(size * _PIXELS_PER_INCH) for size in figure.get_size_inches())
        return cls(chart, f"{analysis}-{chart.name}.svg", as_svg(figure), width, height)

    @property
    def wide(self) -> bool:
        return self.width > round(NARROW * _PIXELS_PER_INCH)

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()


_Block = _Picture | Listing | Names


def render_report(results: JobResults) -> str:
    """The whole page, with nothing to fetch, no script and no link to a file."""
    return _render(results, linked=False)[0]


def write_report(results: JobResults, folder: Path) -> None:
    """`report.html`, which links to the tables beside it, and each figure under `figures/`."""
    page, pictures = _render(results, linked=True)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        (folder / "figures" / picture.file).write_text(picture.svg, encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")


def _in_rows(blocks: Iterable[_Block]) -> list[list[_Block]]:
    """Narrow blocks in pairs. A printed page breaks between rows, which it does not in a grid."""
    rows: list[list[_Block]] = []
    unpaired: list[_Block] = []
    for block in blocks:
        if isinstance(block, Names) or block.wide:
            rows.append([block])
        elif len(unpaired) == 1:
            unpaired.append(block)
        else:
            unpaired = [block]
            rows.append(unpaired)
    return rows


def _render(results: JobResults, *, linked: bool) -> tuple[str, list[_Picture]]:
    results = upgraded(results)
    parts, facts = sections(results), study.StudyFacts.of(results)
    with house_style():
        blocks = {
            name: [_Picture.of(name, own) if isinstance(own, Chart) else own for own in part.blocks]
            for name, part in parts.items()
        }
    model = Recommendation.of(results)
    said = [line for part in parts.values() for line in part.warnings]
    templates = Environment(
        loader=PackageLoader("panelforge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        results=results,
        study=facts,
        model=model,
        sections=parts,
        rows={name: _in_rows(own) for name, own in blocks.items()},
        tables={
            name: [own for own in results.table_names if own.startswith(f"{name}/")]
            for name in parts
        },
        linked=linked,
        said=said,
        confounding=study.confounding(facts, said),
        methods=study.methods(facts, results),
        checklist=_in_rows(tripod.checklist(results, facts, model) if model else ()),
        listings=_in_rows(study.listings(facts)),
        spec=json.dumps(results.spec, indent=2, ensure_ascii=False),
    )
    return page, [own for part in blocks.values() for own in part if isinstance(own, _Picture)]
