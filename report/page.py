"""A finished job as one offline HTML page."""

from html import escape
from pathlib import Path

from panelforge.core.results import JobResults


def render_report(results: JobResults) -> str:
    """The whole page, with nothing to fetch."""
    parts = ['<!doctype html><meta charset="utf-8"><title>panelforge report</title>']
    for name, summary in results.summaries.items():
        parts.append(f"<h2>{escape(name)}</h2>")
        parts += [f"<p>{escape(line)}</p>" for line in summary["headline"] + summary["warnings"]]
    return "\n".join(parts)


def write_report(results: JobResults, folder: Path) -> None:
    (folder / "report.html").write_text(render_report(results), encoding="utf-8")
