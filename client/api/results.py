"""A finished job in Python: DataFrames, figures, locked models and a notebook display."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from panelforge.client.api.labels import with_label_type
from panelforge.client.export.folder import export
from panelforge.core.errors import InputError, listing, suggestion
from panelforge.tasks.locked.file import TRAINING_SUFFIX

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from panelforge.client.api.model import Model
    from panelforge.core.results import JobResults
    from panelforge.core.shards import Document


def _matching(name: str, known: Collection[str]) -> list[str]:
    return [full for full in known if name in (full, full.rsplit("/", 1)[-1])]


def _full_name(name: str, known: Collection[str], what: str) -> str:
    """`performance` stands for `validate/performance`, where only one analysis has it."""
    found = _matching(name, known)
    if len(found) > 1:
        raise InputError(f"Which {what} is {name!r}? Choose from {listing(found)}.")
    if not found:
        hint = suggestion(name, known) if known else "It has none."
        raise InputError(f"This job has no {what} {name!r}. {hint}")
    return found[0]


def _as_png(figure: Figure) -> bytes:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


class Results:
    """Tables are read from the store when asked for, as in `results["performance"]`."""

    def __init__(self, stored: JobResults) -> None:
        self._stored = stored
        self.job = stored.job
        self.name = stored.name
        self.spec = stored.spec
        """Every setting, with the defaults filled in."""
        self.study = stored.study
        """Classes, the flow of samples, the reader's notes and the inputs' hashes."""
        self.summary: dict[str, Document] = stored.summaries
        """Each analysis's figures, by the analysis's name."""

    @property
    def headline(self) -> list[str]:
        return [line for summary in self.summary.values() for line in summary["headline"]]

    @property
    def warnings(self) -> list[str]:
        """Reasons not to trust the results."""
        return [line for summary in self.summary.values() for line in summary["warnings"]]

    @property
    def tables(self) -> list[str]:
        return list(self._stored.table_names)

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self._stored.table(_full_name(name, self.tables, "table"))
        return with_label_type(table, self.study.get("label_type"))

    def __contains__(self, name: str) -> bool:
        return bool(_matching(name, self.tables))

    def _ipython_key_completions_(self) -> list[str]:
        return self.tables

    @property
    def figures(self) -> list[str]:
        from panelforge.report.figures import figure_names

        return figure_names(self._stored)

    def plot(self, name: str) -> Figure:
        """One of the report's `figures`, to show, restyle or save."""
        from panelforge.report.figures import draw

        figure = draw(self._stored, _full_name(name, self.figures, "figure"))
        # A notebook shows a bare Figure only once pyplot has been used in it.
        figure._repr_png_ = partial(_as_png, figure)  # type: ignore[attr-defined]
        return figure

    @property
    def models(self) -> list[str]:
        found = (
            name for name in self._stored.documents if name.split("/")[1] in ("model", "models")
        )
        return [name for name in found if "version" in self._stored.documents[name]]

    def model(self, name: str | None = None) -> Model:
        """A pipeline's locked model. By default the recommended one: validate's, or search's."""
        from panelforge.client.api.model import Model
        from panelforge.tasks.locked.model import LockedModel

        documents = self._stored.documents
        name = _full_name(name or self._stored.recommended_model or "model", self.models, "model")
        return Model(LockedModel.parse(documents[name], documents.get(name + TRAINING_SUFFIX)))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write all that the command line would, and return the report's path."""
        export(self._stored, Path(folder))
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        warnings = [f"Warning: {line}" for line in self.warnings]
        tables = f"Tables: {', '.join(self.tables)}"
        return "\n".join([f"Results of job {self.job}", *self.headline, *warnings, tables])

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles apart from the notebook's."""
        from panelforge.report.page import render_report

        # Without a base, the page's links to its own sections would load the notebook again.
        base = '<base href="about:srcdoc"><title>'
        page = escape(render_report(self._stored).replace("<title>", base, 1))
        style = "width: 100%; height: 42rem; border: 0; resize: vertical"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{page}"></iframe>'
